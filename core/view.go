package core

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/wasmlane/wasmlane/internal/fault"
	"github.com/wasmlane/wasmlane/internal/progress"
	"github.com/wasmlane/wasmlane/sdk"
)

// ErrNotMapped means that a region can be reached only through its owner: it is
// not from Alloc, or the endpoint's traffic does not go by shared memory.
var ErrNotMapped = errors.New("the region cannot be mapped")

// A View is a peer's region in this process's memory. It stays valid until its
// Close, also after the region or the endpoint has ended.
type View struct {
	data     []byte
	writable bool
	release  func()
}

// Map returns a view of a region that the peer has from Alloc, to compute on in
// place. The key must be able to read. Accesses through a view belong to no lane,
// and nothing orders them but the atomics and messages of the two programs.
func (e *Endpoint) Map(ctx context.Context, key Key) (*View, error) {
	e.SharesMemory(ctx)
	memory, data, writable, err := e.memory.Map(ctx, &key)
	if err == nil && memory == nil {
		err = fault.NotSent(WithClass(Permanent, ErrNotMapped))
	}
	if err != nil {
		return nil, e.failed("map", err)
	}
	return &View{data: data, writable: writable, release: sync.OnceFunc(memory.Release)}, nil
}

// Bytes returns the region, which lies outside Go's heap. The peer can change it at any moment.
func (v *View) Bytes() []byte { return v.data }

// Writable reports whether the key could write. If not, writing to Bytes crashes the program.
func (v *View) Writable() bool { return v.writable }

// Close gives up the view. Its Bytes must not be used after that.
func (v *View) Close() error {
	v.release()
	return nil
}

// CountInPlace adds bytes that this side passed to the peer through a View, its own or the peer's,
// to what the shared-memory lane has sent.
func (e *Endpoint) CountInPlace(bytes int) {
	if lane := e.session.Sharing(); lane != nil && bytes > 0 {
		lane.CountInPlace(bytes)
	}
}

const (
	// sharingPatience is how long after its first lane a dialler is expected to try shared memory.
	sharingPatience = time.Second
	sharingRecheck  = 10 * time.Millisecond
)

// SharesMemory reports whether the endpoint's traffic goes by shared memory. That
// lane joins a moment after Dial returns, so it waits until the attempt or ctx has ended.
func (e *Endpoint) SharesMemory(ctx context.Context) bool {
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
