package progress

import (
	"context"
	"sync"
	"testing"
)

func (m *mailbox) isArmed() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.armed
}

func TestPollerRunsALoneErrandItself(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), deadline)
	defer cancel()
	e := NewEngine(1, false, func() {})
	// The watchdog replaces a poller that loses its core, which spoils that try.
	eventually(ctx, t, "an errand runs with its task armed, and reports with it polled", func() bool {
		m, right, done := newMailbox(e), false, make(chan struct{})
		m.postErrand(func() { right = m.isArmed() && e.running.Load() == 0 }, func() {
			right = right && !m.isArmed() && m.task.state.Load()&phaseMask == hot
			close(done)
		})
		<-done
		return right && m.awakenings.Load() == 0
	})
	if err := e.Close(ctx); err != nil {
		t.Error(err)
	}
}

func TestErrandsRunTogetherAndLeaveOneSpare(t *testing.T) {
	eachEngine(t, func(ctx context.Context, t *testing.T, e *Engine) {
		const errands = 100
		var started, reported sync.WaitGroup
		started.Add(errands)
		reported.Add(errands)
		m := newMailbox(e)
		for range errands {
			m.postErrand(func() { started.Done(); started.Wait() }, reported.Done)
		}
		reported.Wait()
		if n := m.awakenings.Load(); n < errands-1 {
			t.Errorf("the source heard of %d goroutines that woke", n)
		}
		eventually(ctx, t, "only a spare and the watchdog are left", func() bool {
			e.mu.Lock()
			defer e.mu.Unlock()
			return e.goroutines == 2 && len(e.spares) == 1
		})
	})
}
