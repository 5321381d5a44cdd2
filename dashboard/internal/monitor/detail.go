package monitor

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/wasmlane/wasmlane/core"
)

// Everything stands for all of a node's endpoints. No endpoint has this id.
const Everything = 0

const (
	// A node with more endpoints than smallNode is asked for the rules, timelines and
	// budgets of only those that somebody wants, since they are most of a snapshot's cost.
	smallNode = 20
	// A wish lasts for wishLife, and a node has at most maxWishes.
	wishLife  = 10 * time.Second
	maxWishes = 256
)

// wishes holds the ids of the endpoints that are wanted in full, and since when.
type wishes struct {
	mu    sync.Mutex
	since map[uint64]time.Time
}

func (w *wishes) add(id uint64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.since == nil {
		w.since = map[uint64]time.Time{}
	}
	if _, known := w.since[id]; known || id == Everything || len(w.since) < maxWishes {
		w.since[id] = time.Now()
	}
}

// scopeAfter says what to ask for next. A wish for everything is granted once.
func (w *wishes) scopeAfter(last *Sample) core.Scope {
	w.mu.Lock()
	defer w.mu.Unlock()
	_, everything := w.since[Everything]
	maps.DeleteFunc(w.since, func(id uint64, since time.Time) bool { return id == Everything || time.Since(since) > wishLife })
	small := !last.Taken.IsZero() && len(last.Snapshot.Endpoints) <= smallNode
	return core.Scope{Brief: !everything && !small, Detail: slices.Collect(maps.Keys(w.since))}
}

// HasDetail reports whether the sample has that endpoint in full, if it has it at all.
func (s *Sample) HasDetail(id uint64) bool {
	return !s.scope.Brief || slices.Contains(s.scope.Detail, id)
}

// Detailing returns a watcher that also wishes for one endpoint in full.
func Detailing(w Watcher, address string, id uint64) Watcher { return detailing{w, address, id} }

type detailing struct {
	Watcher
	address string
	id      uint64
}

func (d detailing) After(t time.Time) *Round {
	d.want(d.address, d.id)
	return d.Watcher.After(t)
}

// AwaitDetail returns a sample that has an endpoint in full, unless the node is silent
// or ctx ends first. It returns nil for a node that is not watched.
func AwaitDetail(ctx context.Context, w Watcher, address string, id uint64) *Sample {
	for {
		s := Detailing(w, address, id).After(time.Now()).Node(address)
		if s == nil || s.Silence != nil || !s.Taken.IsZero() && s.HasDetail(id) || !sleep(ctx, minGap) {
			return s
		}
	}
}
