package progress

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

const deadline = 30 * time.Second

// A mailbox is a Source that, like a lane, wakes its task only if it was armed.
// No timer backs it up, so a lost wake-up is a test that times out.
type mailbox struct {
	task     *Task
	answered Signal

	mu      sync.Mutex
	armed   bool
	answers int
	jobs    []func()
	errands []Errand
	// awakenings counts the calls of Awake.
	awakenings atomic.Int32
}

type errand struct{ run, report func() }

func (e errand) Run()    { e.run() }
func (e errand) Report() { e.report() }

func newMailbox(e *Engine) *mailbox {
	m := &mailbox{}
	m.task = e.NewTask(m)
	m.task.Wake()
	return m
}

// post adds a job for a library goroutine or, if that is nil, an answer that anybody may take.
func (m *mailbox) post(job func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if job == nil {
		m.answers++
	} else {
		m.jobs = append(m.jobs, job)
	}
	m.ringLocked()
}

func (m *mailbox) postErrand(run, report func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.errands = append(m.errands, errand{run, report})
	m.ringLocked()
}

func (m *mailbox) ringLocked() {
	if m.armed {
		m.armed = false
		m.task.Wake()
	}
}

func (m *mailbox) Poll(mode Mode) (activity Activity, left Errand) {
	if !m.mu.TryLock() {
		return 0, nil
	}
	if m.answers > 0 {
		m.answers, activity = 0, Traffic
		m.answered.Fire()
	}
	job := func() {}
	if len(m.jobs) > 0 {
		if activity |= Traffic | Served; mode&Library != 0 {
			job, m.jobs = m.jobs[0], m.jobs[1:]
		}
	} else if len(m.errands) > 0 {
		if activity |= Traffic | Served; mode&Library != 0 {
			left, m.errands = m.errands[0], m.errands[1:]
		}
	}
	m.mu.Unlock()
	job()
	return activity, left
}

func (m *mailbox) Arm() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.armed = true
	return m.answers+len(m.jobs)+len(m.errands) == 0
}

func (m *mailbox) Disarm() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.armed = false
}

func (m *mailbox) Awake() { m.awakenings.Add(1) }

func (m *mailbox) await(ctx context.Context, ticket Ticket) error {
	if m.task.Spin(ctx, ticket) {
		return nil
	}
	return m.task.Sleep(ctx, ticket)
}

func eachEngine(t *testing.T, test func(ctx context.Context, t *testing.T, e *Engine)) {
	for spinners := -1; spinners < 3; spinners++ { // The first lingers.
		t.Run(fmt.Sprint("spinners=", spinners), func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), deadline)
			defer cancel()
			e := NewEngine(max(spinners, 0), spinners < 0, func() {})
			test(ctx, t, e)
			if err := e.Close(ctx); err != nil {
				t.Errorf("the engine's goroutines did not exit: %v", err)
			}
		})
	}
}

func eventually(ctx context.Context, t *testing.T, what string, happened func() bool) {
	t.Helper()
	for !happened() {
		if time.Sleep(time.Millisecond); ctx.Err() != nil {
			t.Fatal("waited in vain until", what)
		}
	}
}

func TestNoWakeUpIsLost(t *testing.T) {
	eachEngine(t, func(ctx context.Context, t *testing.T, e *Engine) {
		boxes := []*mailbox{newMailbox(e), newMailbox(e), newMailbox(e)}
		var callers sync.WaitGroup
		for seed := range uint64(3) {
			callers.Go(func() {
				random := rand.New(rand.NewPCG(seed, 0))
				for round := range 3000 {
					own, other := boxes[random.IntN(len(boxes))], boxes[random.IntN(len(boxes))]
					ticket, answer := own.answered.Ticket(), func() { own.post(nil) }
					switch n := random.IntN(300); {
					case n == 0:
						other.post(func() { time.Sleep(3 * watchdogTick); answer() })
					case n == 1:
						other.postErrand(func() { time.Sleep(watchdogTick) }, func() { time.Sleep(3 * watchdogTick); answer() })
					case n < 20:
						other.post(answer)
					case n < 50:
						other.postErrand(func() {}, answer)
					case n < 80:
						other.postErrand(func() {
							ticket := other.answered.Ticket()
							other.post(nil)
							_ = other.await(ctx, ticket) // The test reports it.
						}, answer)
					case n < 160:
						go answer()
					default:
						answer()
					}
					if err := own.await(ctx, ticket); err != nil {
						t.Errorf("round %d got no answer: %v", round, err)
						return
					}
				}
			})
		}
		callers.Wait()
		for _, m := range boxes {
			eventually(ctx, t, "the counts return to zero", func() bool {
				return m.task.roused.Load() == 0 && m.task.dispatched.Load() == 0 && m.task.errands.Load() == 0
			})
		}
	})
}

func TestBlockedHandlersHoldUpNoOtherWork(t *testing.T) {
	eachEngine(t, func(ctx context.Context, t *testing.T, e *Engine) {
		const handlers = 8
		var started atomic.Int32
		var all Signal
		ticket, boxes := all.Ticket(), []*mailbox{newMailbox(e), newMailbox(e)}
		for i := range handlers {
			boxes[i%2].post(func() {
				if started.Add(1) == handlers {
					all.Fire()
				}
				_ = Sleep(ctx, ticket) // The test reports it.
			})
		}
		if Sleep(ctx, ticket) != nil {
			t.Errorf("only %d of %d handlers started", started.Load(), handlers)
		}
	})
}

func TestLeaseEndsWhenItsCallerStaysAway(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), deadline)
	defer cancel()
	e := NewEngine(1, false, func() {})
	m := newMailbox(e)
	for !m.task.Leased() {
		if m.task.Touch(); ctx.Err() != nil {
			t.Fatal("calls in a row earned no lease")
		}
	}
	var ran Signal
	ticket := ran.Ticket()
	m.post(ran.Fire)
	if err := Sleep(ctx, ticket); err != nil {
		t.Errorf("the job never ran: %v", err)
	}
	if err := e.Close(ctx); err != nil {
		t.Error(err)
	}
}

// A latecomer is a mailbox whose answer comes at a given poll.
type latecomer struct {
	mailbox
	polls, answerAt int
	heated          bool
}

func (l *latecomer) Poll(mode Mode) (Activity, Errand) {
	if mode&Library != 0 {
		return 0, nil
	}
	if l.polls++; l.polls == l.answerAt {
		l.post(nil)
		l.task.Wake()
		l.heated = l.task.state.Load() != cold
	}
	return l.mailbox.Poll(mode)
}

func TestNoPollerIsWokenBesideACallerWhoSpins(t *testing.T) {
	e := NewEngine(1, false, func() {})
	l := &latecomer{answerAt: 3}
	l.task = e.NewTask(l)
	l.task.Settle()
	if !l.task.Spin(t.Context(), l.answered.Ticket()) || l.heated || !l.armed {
		t.Errorf("after %d polls: a poller was woken: %v; armed again: %v", l.polls, l.heated, l.armed)
	}
	if err := e.Close(t.Context()); err != nil {
		t.Error(err)
	}
}
