package core

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/wasmlane/wasmlane/internal/clock"
	"github.com/wasmlane/wasmlane/internal/fault"
)

// A snapshot travels as lines of JSON: one without endpoints, and then one for
// each endpoint that fits, the most urgent first.
const (
	maxSnapshotBytes = 16 << 20
	// minEndpointBytes is less than the line of any real endpoint. It bounds what a reply can unpack to.
	minEndpointBytes = 256
)

// Snapshot is Node.Snapshot at the peer. Its text is the peer's, unchecked. Endpoints
// that do not fit in 16 MiB are left out as by Scope.MaxEndpoints, and counted in Omitted.
func (a Admin) Snapshot(ctx context.Context) (Snapshot, error) { return a.SnapshotOf(ctx, Scope{}) }

// SnapshotOf is Node.SnapshotOf at the peer, with the bounds of Snapshot.
func (a Admin) SnapshotOf(ctx context.Context, scope Scope) (Snapshot, error) {
	reply, err := a.call(ctx, snapshotMethod, adminRequest{Scope: scope})
	if err != nil {
		return Snapshot{}, err
	}
	s, err := decodeSnapshot(reply)
	return s, a.endpoint.failed("read the snapshot", WithClass(Permanent, err))
}

// serveSnapshot holds one reply at a time for each peer, and all of them within Limits.Buffers.
func (n *Node) serveSnapshot(ctx context.Context, call Call, request adminRequest) ([]byte, error) {
	for !call.Endpoint.describing.CompareAndSwap(false, true) {
		if !clock.Sleep(ctx, time.Millisecond) {
			return nil, context.Cause(ctx)
		}
	}
	// ctx ends when the reply has been delivered or given up.
	context.AfterFunc(ctx, func() { call.Endpoint.describing.Store(false) })
	reply, err := encodeSnapshot(n.SnapshotOf(request.Scope), request.Scope, maxSnapshotBytes)
	if err != nil {
		return nil, err
	}
	if !n.budgets.buffers.Take(len(reply), nil) {
		return nil, WithClass(Refused, fmt.Errorf("%w: Limits.Buffers has no room for a snapshot of %d bytes", ErrBudget, len(reply)))
	}
	context.AfterFunc(ctx, func() { n.budgets.buffers.Give(len(reply)) })
	return reply, nil
}

func encodeSnapshot(s Snapshot, scope Scope, limit int) ([]byte, error) {
	endpoints := s.Endpoints
	s.Endpoints, s.Omitted = nil, s.Omitted+len(endpoints)
	var reply bytes.Buffer
	encoder := json.NewEncoder(&reply)
	if err := encoder.Encode(&s); err != nil {
		return nil, err
	}
	if reply.Len() > limit {
		return nil, fault.TooLarge("a snapshot", reply.Len(), limit)
	}
	slices.Sort(scope.Detail)
	for _, e := range scope.byUrgency(endpoints) {
		fitted := reply.Len()
		if err := encoder.Encode(e); err != nil {
			return nil, err
		}
		if reply.Len() > limit {
			return reply.Bytes()[:fitted], nil
		}
	}
	return reply.Bytes(), nil
}

func decodeSnapshot(reply []byte) (s Snapshot, _ error) {
	if len(reply) > maxSnapshotBytes {
		return s, fault.TooLarge("a snapshot", len(reply), maxSnapshotBytes)
	}
	head, lines, _ := bytes.Cut(reply, []byte("\n"))
	if err := json.Unmarshal(head, &s); err != nil {
		return Snapshot{}, err
	}
	s.Endpoints = nil
	for line := range bytes.Lines(lines) {
		if len(line) < minEndpointBytes {
			return Snapshot{}, fault.Violation("an endpoint's snapshot is cut short")
		}
		s.Endpoints, s.Omitted = append(s.Endpoints, EndpointSnapshot{}), s.Omitted-1
		if err := json.Unmarshal(line, &s.Endpoints[len(s.Endpoints)-1]); err != nil {
			return Snapshot{}, err
		}
	}
	sortByAge(s.Endpoints)
	return s, nil
}
