package progress

import (
	"context"
	"time"

	"github.com/wasmlane/wasmlane/internal/cpu"
)

// Sleep, after Spin, leaves the polling to the library until a ticket is ready or ctx ends.
func (t *Task) Sleep(ctx context.Context, tickets ...Ticket) error {
	t.parked.Add(1)
	defer t.parked.Add(-1)
	if _, wasLeased := t.shift(leased, cold); wasLeased {
		t.Settle()
	}
	return t.engine.sleep(ctx, tickets)
}

// Sleep is for a caller who cannot tell which task will serve it.
func (e *Engine) Sleep(ctx context.Context, tickets ...Ticket) error { return e.sleep(ctx, tickets) }

// Spin polls for as long as that pays, and reports whether a ticket became ready.
func (t *Task) Spin(ctx context.Context, tickets ...Ticket) bool {
	t.Touch()
	if anyReady(tickets) {
		return true
	}
	if t.pollForCaller() != 0 && anyReady(tickets) {
		t.Settle()
		return true
	}
	e := t.engine
	t.pollUntil(ctx, tickets, e.callers.Add(1) <= e.spinLimit)
	e.callers.Add(-1)
	t.Settle()
	return anyReady(tickets)
}

func (t *Task) pollUntil(ctx context.Context, tickets []Ticket, maySpin bool) {
	patience := &t.engine.patience
	var idleSince time.Duration
	for pass := 1; !anyReady(tickets); pass++ {
		switch activity := t.pollForCaller(); {
		case activity&Served != 0:
			return // A poller is on its way, and needs the core.
		case activity != 0:
			if idleSince != 0 {
				patience.paid()
				idleSince = 0
			}
			if ctx.Err() != nil {
				return
			}
		case !maySpin:
			return
		case pass%clockEvery != 0:
			cpu.Pause()
		case idleSince == 0:
			idleSince = cpu.Now()
		default:
			idle := cpu.Now() - idleSince
			if idle > patience.limit() {
				patience.wasted()
				return
			}
			if idle > yieldAfter {
				cpu.Yield()
			}
		}
	}
}

func (t *Task) pollForCaller() Activity {
	if !t.renewed.Load() {
		t.renewed.Store(true)
	}
	activity := t.source.Poll(false)
	if activity&Served != 0 {
		t.Summon()
	}
	return activity
}

// Touch records a call that polls or might have had to. Enough of them in a row take a lease.
func (t *Task) Touch() {
	if t.state.Load()&phaseMask != leased && t.engine.spinLimit > 0 {
		t.earnLease()
	}
}

func (t *Task) earnLease() {
	now := cpu.Now()
	if now-time.Duration(t.lastCall.Swap(int64(now))) > leaseGap {
		t.streak.Store(0)
	}
	if t.streak.Add(1) < leaseStreak || t.parked.Load() != 0 {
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
	}
	e.watchLocked()
	// A caller who parks raises parked and then looks for a lease to end.
	if t.parked.Load() != 0 {
		t.heatLocked(leased)
	}
}
