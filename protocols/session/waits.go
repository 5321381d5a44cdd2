package session

import (
	"context"
	"sync"
	"time"

	"github.com/wasmlane/wasmlane/internal/progress"
)

// Wait polls, and then sleeps, until a ticket is ready or ctx ends. what tells
// an operator what the caller waits for; it is empty where a long wait is normal.
// A nil session only sleeps.
func (s *Session) Wait(ctx context.Context, what string, tickets ...progress.Ticket) error {
	if s == nil {
		return progress.Sleep(ctx, tickets...)
	}
	if s.task.Spin(ctx, tickets...) {
		return nil
	}
	if what != "" {
		s.waits.enter(what)
		defer s.waits.leave(what)
	}
	return s.task.Sleep(ctx, tickets...)
}

// A Waiting is the callers who sleep for one reason.
type Waiting struct {
	For   string
	Calls int
	// Since is when the last of them got what it wanted, or the first began to wait.
	Since time.Time
}

// waits makes sure that no call hangs without a word.
type waits struct {
	mu      sync.Mutex
	reasons []Waiting
	calls   int
}

func (w *waits) enter(what string) { w.add(what, 1) }
func (w *waits) leave(what string) { w.add(what, -1) }

func (w *waits) add(what string, calls int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.calls += calls
	for i := range w.reasons {
		if r := &w.reasons[i]; r.For == what {
			if r.Calls += calls; r.Calls > 0 && (calls < 0 || r.Calls == 1) {
				r.Since = time.Now()
			}
			return
		}
	}
	w.reasons = append(w.reasons, Waiting{For: what, Calls: calls, Since: time.Now()})
}

func (w *waits) any() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.calls > 0
}

// Waiting lists what the sleeping callers wait for.
func (s *Session) Waiting() []Waiting {
	s.waits.mu.Lock()
	defer s.waits.mu.Unlock()
	var list []Waiting
	for _, r := range s.waits.reasons {
		if r.Calls > 0 {
			list = append(list, r)
		}
	}
	return list
}
