package progress

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/wasmlane/wasmlane/internal/cpu"
)

// Sleep follows Spin. It leaves the polling to the library until a ticket is ready or ctx ends.
func (t *Task) Sleep(ctx context.Context, tickets ...Ticket) error {
	t.parked.Add(1)
	defer t.parked.Add(-1)
	e := t.engine
	t.endLease()
	// What this caller waits for may depend on a task that it was polling on the side.
	if lent := e.lent.Load(); lent != nil && e.callers.Load() == 0 {
		for _, other := range *lent {
			other.endLease()
		}
	}
	s, ok := e.sleepers.Get().(*sleeper)
	if !ok {
		s = newSleeper()
	}
	defer e.sleepers.Put(s)
	return s.sleep(ctx, t, tickets)
}

func (t *Task) endLease() {
	if _, wasLeased := t.shift(leased, cold); wasLeased {
		t.Settle()
	}
}

// Spin polls for as long as that pays, and reports whether a ticket became ready.
func (t *Task) Spin(ctx context.Context, tickets ...Ticket) bool {
	t.Touch()
	if anyReady(tickets) {
		return true
	}
	if t.rousing() || t.pollForCaller(0) != 0 && (anyReady(tickets) || t.rousing()) {
		t.Settle()
		return anyReady(tickets)
	}
	e := t.engine
	maySpin := e.callers.Add(1) <= e.spinLimit && !e.mustSleep()
	if maySpin && !t.Leased() {
		// A wake-up would cost the peer a system call, and this side the core that it spins on.
		t.minders.Add(1)
		t.source.Disarm()
		t.pollUntil(ctx, tickets, true)
		t.minders.Add(-1)
	} else {
		t.pollUntil(ctx, tickets, maySpin)
	}
	e.callers.Add(-1)
	t.Settle()
	return anyReady(tickets)
}

func (t *Task) pollUntil(ctx context.Context, tickets []Ticket, maySpin bool) {
	patience := &t.engine.patience
	var idleSince time.Duration
	var mode Mode
	if lent := t.engine.lent.Load(); maySpin && !t.engine.eager() && (lent == nil || len(*lent) <= 1) {
		mode = Alone
	}
	for pass := 1; !anyReady(tickets); pass++ {
		activity := t.pollForCaller(mode)
		if pass%socketsEvery == 0 {
			t.engine.checkSockets()
		}
		if pass%othersEvery == 0 {
			activity |= t.pollOther(pass / othersEvery)
		}
		switch {
		case activity&Served != 0:
			return // A poller is on its way, and needs the core.
		case activity != 0:
			if idleSince != 0 {
				patience.paid()
				idleSince = 0
			}
			if ctx.Err() != nil || t.rousing() {
				return
			}
		case !maySpin:
			return
		case pass%clockEvery == 0 || t.engine.eager():
			now := cpu.Now()
			idleSince = cmp.Or(idleSince, now)
			if now-idleSince > patience.limit() {
				patience.wasted()
				return
			}
			if now-idleSince > yieldAfter || t.engine.eager() {
				if t.engine.giveWay(); t.engine.mustSleep() {
					return
				}
			}
		}
	}
}

// othersEvery is how often a caller looks at one of the other leased tasks, which
// nobody else may be polling: it may be sending to one peer and waiting for another.
const othersEvery = 2

func (t *Task) pollOther(turn int) Activity {
	lent := t.engine.lent.Load()
	if lent == nil || len(*lent) == 0 {
		return 0
	}
	other := (*lent)[turn%len(*lent)]
	if other == t || !other.Leased() {
		return 0
	}
	activity, _ := other.source.Poll(0)
	if activity != 0 {
		other.Polled(activity)
		other.Settle()
	}
	return activity
}

func (t *Task) pollForCaller(mode Mode) Activity {
	activity, _ := t.source.Poll(mode)
	t.Polled(activity)
	return activity
}

// Waking reports whether goroutines that work on this task have been woken and have yet to run.
// They may be waiting for the P of whoever asks, and are likely to send something.
func (t *Task) Waking() bool { return t.rousing() || t.dispatched.Load() > 0 }

// rousing reports whether a caller should leave its P, and the polling, to sleepers who have been woken.
// It must not for an errand's sake: it may be a handler on the task's own poller, whom no errand relieves.
func (t *Task) rousing() bool { return t.roused.Load() > 0 }

// Leased reports whether callers are in charge of the task.
func (t *Task) Leased() bool { return t.state.Load()&phaseMask == leased }

// Polled records a caller's poll, which keeps up a lease unless it dawdled.
func (t *Task) Polled(activity Activity) {
	t.engine.hear(activity)
	if activity&Served != 0 {
		t.Summon()
	} else if activity&Dawdling == 0 && !t.renewed.Load() {
		t.renewed.Store(true)
	}
}

// Touch records a call that polls or might have had to. Enough of them in a row take a lease.
func (t *Task) Touch() {
	if !t.Leased() && t.engine.spinLimit > 0 {
		t.earnLease()
	}
}

func (t *Task) earnLease() {
	now := cpu.Now()
	if now-time.Duration(t.lastCall.Swap(int64(now))) > leaseGap {
		t.streak.Store(0)
	}
	if t.streak.Add(1) < leaseStreak<<t.distrust.Load() || t.parked.Load() != 0 {
		return
	}
	e := t.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	t.renewed.Store(true)
	if _, ok := t.shift(cold, leased); !ok {
		t.shift(hot, leased)
	}
	if !t.listed {
		t.listed = true
		e.leases = append(e.leases, t)
		e.lent.Store(new(slices.Clone(e.leases)))
	}
	e.watchLocked()
	// A caller who parks raises parked and then looks for a lease to end.
	if t.parked.Load() != 0 {
		t.heatLocked(leased)
	}
}
