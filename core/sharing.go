package core

import (
	"context"
	"net"
	"slices"
	"time"

	"github.com/wasmlane/wasmlane/core/internal/sharing"
	"github.com/wasmlane/wasmlane/internal/progress"
	"github.com/wasmlane/wasmlane/sdk"
)

// sharer is an Endpoint as a sharing.Endpoint.
type sharer Endpoint

func init() {
	sharing.Of = func(stream net.Conn) sharing.Endpoint { return (*sharer)(stream.(Stream).Endpoint()) }
	sharing.Room = func(stream net.Conn) int { return stream.(Stream).conn.Room() }
}

func (s *sharer) CountInPlace(bytes int) {
	if lane := s.session.Sharing(); lane != nil && bytes > 0 {
		lane.CountInPlace(bytes)
	}
}

const (
	// sharingPatience is how long after its first lane a dialler is expected to try shared memory.
	sharingPatience = time.Second
	sharingRecheck  = 10 * time.Millisecond
)

func (s *sharer) SharesMemory(ctx context.Context) bool {
	e := (*Endpoint)(s)
	for ctx.Err() == nil && e.session.Err() == nil && e.session.Sharing() == nil {
		changed := e.changed.Ticket()
		switch e.sharingState() {
		case LaneProbing:
			// A rejection fires nothing.
			moment, cancel := context.WithTimeout(ctx, sharingRecheck)
			_ = progress.Sleep(moment, changed)
			cancel()
			continue
		case LaneUp:
			e.replan() // The policy may not have heard of the lane yet.
		}
		break
	}
	return e.session.Sharing() != nil
}

func (e *Endpoint) sharingState() LaneState {
	if !e.local || e.node.local == nil || e.forbids(sdk.KindSHM) != "" {
		return LaneRejected
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if i := slices.IndexFunc(e.paths, func(p *path) bool { return p.kind == sdk.KindSHM }); i >= 0 {
		return e.paths[i].state
	}
	if !e.dialled && time.Since(e.opened) < sharingPatience {
		return LaneProbing
	}
	return LaneRejected
}
