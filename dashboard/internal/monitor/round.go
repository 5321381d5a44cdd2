package monitor

import (
	"slices"
	"sync"
	"time"
)

// A Watcher is a Monitor or a Job.
type Watcher interface {
	// After returns a round made later than t, which must not lie in the future.
	After(t time.Time) *Round
	want(address string, id uint64)
}

// A Round is the latest sample of each node that is watched.
type Round struct {
	Taken time.Time
	// OfJob is true if the nodes are other processes. Otherwise there is one, with no address.
	OfJob bool
	Nodes []*Sample

	frames sync.Map // from a Renderer to its func() ([]byte, error)
}

// Node returns the sample of the node at address, or nil.
func (r *Round) Node(address string) *Sample {
	if i := slices.IndexFunc(r.Nodes, func(s *Sample) bool { return s.Address == address }); i >= 0 {
		return r.Nodes[i]
	}
	return nil
}

// Due returns when a live page should get the next round.
func (r *Round) Due() time.Time {
	if r.OfJob {
		return r.Taken.Add(shortestPeriod)
	}
	return r.Taken.Add(r.Nodes[0].period())
}

// A Renderer presents a round. It must be comparable, and equal ones must give equal results.
type Renderer interface {
	Render(*Round) ([]byte, error)
}

// Frame renders the round once for all who ask with equal renderers. Any goroutine may call it.
func (r *Round) Frame(renderer Renderer) ([]byte, error) {
	frame, _ := r.frames.LoadOrStore(renderer, sync.OnceValues(func() ([]byte, error) { return renderer.Render(r) }))
	return frame.(func() ([]byte, error))()
}
