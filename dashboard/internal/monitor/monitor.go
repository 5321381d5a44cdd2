// Package monitor samples nodes for the dashboard's viewers, and turns their
// counters into rates.
//
// A Monitor watches the node in this process, and has no goroutine: the viewer who
// first needs a sample takes it and the others share it. A Job watches other
// processes, each from a goroutine of its own, so that no viewer waits for one.
//
// Rounds, samples and frames are shared and must not be changed.
package monitor

import (
	"context"
	"sync"
	"time"

	"github.com/wasmlane/wasmlane/core"
)

const (
	// minGap is the least time between rounds, however many requests arrive.
	minGap = 100 * time.Millisecond
	// baselineGap is shorter, since a first page waits for it.
	baselineGap = 30 * time.Millisecond
	// maxGap is the most time between snapshots whose difference is still a present rate.
	maxGap = 5 * time.Second
)

// A Node gives snapshots. A *core.Node is asked for no more than is needed. A type
// that embeds one is not, since its own Snapshot may hide something.
type Node interface {
	Snapshot() core.Snapshot
}

// A Monitor samples one node. Any goroutine may call it.
type Monitor struct {
	node   Node
	wishes wishes

	mu   sync.Mutex
	last *Round
}

// New returns a monitor that asks node from one goroutine at a time.
func New(node Node) *Monitor { return &Monitor{node: node} }

func (m *Monitor) want(_ string, id uint64) { m.wishes.add(id) }

// After returns a round whose sample was taken later than t, which must not lie in the future.
func (m *Monitor) After(t time.Time) *Round {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.last != nil && m.last.Taken.After(t) {
		return m.last
	}
	gap := minGap
	if m.last == nil || time.Since(m.last.Taken) > maxGap {
		gap = baselineGap
		m.takeLocked() // A baseline, so that even the first page shows present rates.
	}
	// Callers that arrive meanwhile queue on the lock and then share the result.
	time.Sleep(time.Until(m.last.Taken.Add(gap)))
	m.takeLocked()
	return m.last
}

func (m *Monitor) takeLocked() {
	before := &Sample{}
	if m.last != nil {
		before = m.last.Nodes[0]
	}
	taken := time.Now()
	var sample *Sample
	if node, ok := m.node.(*core.Node); ok {
		scope := m.wishes.scopeAfter(before)
		sample = before.next(taken, scope, node.SnapshotOf(scope))
	} else {
		sample = before.next(taken, core.Scope{}, m.node.Snapshot())
	}
	m.last = &Round{Taken: taken, Nodes: []*Sample{sample}}
}

// KeepHistory samples until ctx ends, also while nobody looks, at a quarter of a viewer's pace.
func (m *Monitor) KeepHistory(ctx context.Context) {
	for pause := time.Duration(0); sleep(ctx, pause); {
		m.mu.Lock()
		if m.last == nil || time.Since(m.last.Taken) >= pause {
			m.takeLocked()
		}
		pause = 4 * m.last.Nodes[0].period()
		m.mu.Unlock()
	}
}

// sleep reports whether the time has passed with ctx still alive.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err() == nil
}
