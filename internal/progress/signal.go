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
	sleepers []enrolment
}

// A sleeper is a goroutine that waits for tickets.
type sleeper struct {
	bell chan struct{}
	// roused says that the bell has rung, and that task, if any, counts the sleeper.
	roused atomic.Bool
	task   *Task
}

func newSleeper() *sleeper { return &sleeper{bell: make(chan struct{}, 1)} }

func (s *sleeper) rouse() {
	if s.roused.Swap(true) {
		return
	}
	if s.task != nil {
		s.task.roused.Add(1)
	}
	select {
	case s.bell <- struct{}{}:
	default:
	}
}

type enrolment struct {
	sleeper *sleeper
	ticket  Ticket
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
	for _, e := range s.sleepers {
		// A ticket may be younger than this Fire.
		if e.ticket.Ready() {
			e.sleeper.rouse()
		}
	}
}

func (s *Signal) enrol(e enrolment) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sleepers = append(s.sleepers, e)
	s.parked.Add(1)
}

func (s *Signal) withdraw(e enrolment) {
	s.mu.Lock()
	defer s.mu.Unlock()
	i := slices.Index(s.sleepers, e)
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
	return newSleeper().sleep(ctx, nil, tickets)
}

func (s *sleeper) sleep(ctx context.Context, task *Task, tickets []Ticket) error {
	s.task = task
	for _, t := range tickets {
		t.signal.enrol(enrolment{s, t})
	}
	var err error
	for err == nil && !anyReady(tickets) {
		select {
		case <-s.bell:
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	for _, t := range tickets {
		t.signal.withdraw(enrolment{s, t})
	}
	if s.task = nil; s.roused.Swap(false) && task != nil {
		task.roused.Add(-1)
		task.source.Awake()
	}
	return err
}
