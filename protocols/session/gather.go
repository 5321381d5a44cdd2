package session

import (
	"time"

	"github.com/wasmlane/wasmlane/internal/cpu"
)

// Goroutines that each make one round trip at a time are no burst, but a batch of
// answers wakes several, and their next frames can share a write. So can the replies
// to a batch of calls. No timer is needed: each goroutine that wakes, and the poll
// before each job, writes what is held if nothing more is known to be coming.

// gatherLimit is the cost of a few writes. Past it the peer had better start on what there is.
const gatherLimit = 20 * time.Microsecond

func (s *Session) expectsMore() bool { return s.task.Waking() || s.briefJobNext.Load() }

// gatherLocked reports whether to hold a frame for those that are coming.
func (s *Session) gatherLocked() bool {
	if b := &s.tx.burst; !b.gathering.Load() && s.expectsMore() {
		b.gatherUntil = cpu.Now() + gatherLimit
		b.gathering.Store(true)
	}
	// This looks again after raising gathering, which Awake reads after its goroutine has stopped counting.
	return s.gatheringLocked()
}

func (s *Session) gatheringLocked() bool {
	b := &s.tx.burst
	return b.gathering.Load() && s.expectsMore() && cpu.Now() < b.gatherUntil
}

// Awake implements progress.Source.
func (src *source) Awake() {
	s := (*Session)(src)
	if !s.tx.burst.gathering.Load() {
		return
	}
	s.tx.mu.Lock()
	defer s.tx.mu.Unlock()
	if !s.gatheringLocked() {
		s.releaseBurstLocked()
	}
}
