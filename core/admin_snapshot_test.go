package core

import (
	"bytes"
	"context"
	"fmt"
	"reflect"
	"sync"
	"testing"
)

func TestAdminSnapshotIsThePeersOwn(t *testing.T) {
	t.Parallel()
	eachLane(t, func(t *testing.T, p pair) {
		var callers sync.WaitGroup
		for range 8 {
			callers.Go(func() {
				got, err := p.out.Admin("").Snapshot(soon(t))
				want := p.server.Snapshot()
				if err != nil || got.Node.Incarnation != want.Node.Incarnation || !reflect.DeepEqual(got.Settings, want.Settings) ||
					len(got.Endpoints) != 1 || got.Omitted != 0 || !reflect.DeepEqual(got.Endpoints[0].Plan, want.Endpoints[0].Plan) {
					t.Errorf("%v\ngot  %+v\nwant %+v", err, got, want)
				}
			})
		}
		callers.Wait()
		eventually(t, "the replies' budget to come back", func() bool { return p.server.budgets.buffers.Used() == 0 })
	})
}

func TestAdminSnapshotIsRefusedPastItsBudget(t *testing.T) {
	t.Parallel()
	p := pairOn(t, "tcp")
	buffers := p.server.budgets.buffers
	if !buffers.Take(buffers.Limit(), nil) {
		t.Fatal("the budget is in use")
	}
	_, err := p.out.Admin("").Snapshot(soon(t))
	if wantError(t, err, "Limits.Buffers"); ClassOf(err) != Refused {
		t.Errorf("it is %v", ClassOf(err))
	}
	buffers.Give(buffers.Limit())
	_, err = p.out.Admin("").Snapshot(soon(t))
	must(t, err)
}

func TestAdminSnapshotKeepsTheUrgentEndpointsThatFit(t *testing.T) {
	t.Parallel()
	s, scope := crowd(t, 6).Snapshot(), Scope{Detail: []uint64{6}}
	s.Endpoints[3].State = EndpointResuming
	whole, err := encodeSnapshot(s, scope, maxSnapshotBytes)
	must(t, err)
	lines := bytes.SplitAfter(whole, []byte("\n"))
	limit := len(bytes.Join(lines[:1+3], nil)) + 10
	reply, err := encodeSnapshot(s, scope, limit)
	must(t, err)
	got, err := decodeSnapshot(reply)
	if ids, _ := idsIn(got); err != nil || len(reply) > limit || fmt.Sprint(ids) != "[1 4 6]" || got.Omitted != 3 {
		t.Errorf("%d bytes hold %v and omit %d: %v", len(reply), ids, got.Omitted, err)
	}
	_, err = encodeSnapshot(s, scope, 100)
	wantError(t, err, "a snapshot", ErrTooLarge)
	_, err = decodeSnapshot(make([]byte, maxSnapshotBytes+1))
	wantError(t, err, "a snapshot", ErrTooLarge)
}

func FuzzDecodeSnapshot(f *testing.F) {
	whole, err := encodeSnapshot(Snapshot{Endpoints: []EndpointSnapshot{{ID: 2}, {ID: 1}}}, Scope{}, maxSnapshotBytes)
	must(f, err)
	if s, err := decodeSnapshot(whole); err != nil || len(s.Endpoints) != 2 {
		f.Fatalf("the shortest real lines give %+v, %v", s, err)
	}
	for _, seed := range [][]byte{whole, whole[:len(whole)-9], []byte("{}\n{}\n{}\n"), []byte("null")} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, reply []byte) {
		if s, err := decodeSnapshot(reply); err == nil && len(s.Endpoints)*minEndpointBytes > len(reply) {
			t.Errorf("%d bytes gave %d endpoints", len(reply), len(s.Endpoints))
		}
	})
}

func TestAdminEcho(t *testing.T) {
	t.Parallel()
	eachLane(t, func(t *testing.T, p pair) {
		admin := p.out.Admin("")
		for _, size := range []int{0, 1, MaxEcho} {
			must(t, admin.Echo(soon(t), payload(1, size)))
		}
		wantError(t, admin.Echo(soon(t), payload(1, MaxEcho+1)), "an echo", ErrTooLarge)
		p.server.handleCall(echoMethod, func(context.Context, Call) ([]byte, error) { return []byte("b"), nil })
		wantError(t, admin.Echo(soon(t), []byte("a")), "came back changed", ErrProtocol)
	})
}
