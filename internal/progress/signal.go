package progress

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
)

// A Signal announces that something happened. It needs no reset, so that a
// pooled operation can reuse it. The zero Signal is ready for use.
type Signal struct {
	fired atomic.Uint32
	// parked mirrors len(sleepers). A sleeper raises it and then reads fired,
	// while Fire raises fired and then reads it, so one of them sees the other.
	parked atomic.Int32

	mu       sync.Mutex
	sleepers []chan struct{}
}

// A Ticket becomes ready at the first Fire after it was taken.
type Ticket struct {
	signal *Signal
	seen   uint32
}

// Ticket returns a ticket for the next Fire.
func (s *Signal) Ticket() Ticket { return Ticket{s, s.fired.Load()} }

// Ready reports whether the signal has fired. All that its firer wrote before is then visible.
func (t Ticket) Ready() bool { return t.signal.fired.Load() != t.seen }

// Fire makes every outstanding ticket ready. It never blocks.
func (s *Signal) Fire() {
	s.fired.Add(1)
	if s.parked.Load() == 0 {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, sleeper := range s.sleepers {
		select {
		case sleeper <- struct{}{}:
		default:
		}
	}
}

func (s *Signal) enrol(sleeper chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sleepers = append(s.sleepers, sleeper)
	s.parked.Add(1)
}

func (s *Signal) withdraw(sleeper chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	i := slices.Index(s.sleepers, sleeper)
	s.sleepers = slices.Delete(s.sleepers, i, i+1)
	s.parked.Add(-1)
}

func anyReady(tickets []Ticket) bool {
	for _, t := range tickets {
		if t.Ready() {
			return true
		}
	}
	return false
}

// Sleep parks until a ticket is ready or ctx ends. It is for a caller who has no task to poll.
func Sleep(ctx context.Context, tickets ...Ticket) error {
	return sleep(ctx, make(chan struct{}, 1), tickets)
}

func sleep(ctx context.Context, sleeper chan struct{}, tickets []Ticket) error {
	for _, t := range tickets {
		t.signal.enrol(sleeper)
	}
	var err error
	for err == nil && !anyReady(tickets) {
		select {
		case <-sleeper:
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	for _, t := range tickets {
		t.signal.withdraw(sleeper)
	}
	return err
}
