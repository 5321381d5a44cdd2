// Package monitor samples a node for the dashboard's viewers, and turns its
// counters into rates.
//
// It has no goroutine. The viewer who first needs a sample takes it and the
// others share it, so a node that nobody watches is never asked.
//
// Samples and frames are shared and must not be changed. A Source and its
// Monitor are never locked together.
package monitor

import (
	"sync"
	"time"

	"github.com/wasmlane/wasmlane/core"
)

const (
	// minGap is the least time between snapshots, however many requests arrive.
	minGap = 100 * time.Millisecond
	// maxGap is the most time between snapshots whose difference is still a present rate.
	maxGap = 5 * time.Second
)

// A Monitor samples one node. Any goroutine may call it.
type Monitor struct {
	snapshot func() core.Snapshot

	mu   sync.Mutex
	last *Sample
}

// New returns a monitor that calls snapshot from one goroutine at a time.
func New(snapshot func() core.Snapshot) *Monitor { return &Monitor{snapshot: snapshot} }

// After returns a sample taken later than t, which must not lie in the future.
func (m *Monitor) After(t time.Time) *Sample {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.last != nil && m.last.Taken.After(t) {
		return m.last
	}
	if m.last == nil || time.Since(m.last.Taken) > maxGap {
		m.last = m.take() // A baseline, so that even the first page shows rates.
	}
	// Callers that arrive meanwhile queue on the lock and then share the result.
	time.Sleep(time.Until(m.last.Taken.Add(minGap)))
	sample := m.take()
	sample.measureSince(m.last)
	m.last = sample
	return sample
}

func (m *Monitor) take() *Sample {
	taken := time.Now()
	return &Sample{Taken: taken, Snapshot: m.snapshot()}
}
