package progress

import (
	"slices"
	"time"
)

// watchdogTick bounds, to two ticks, how long an unused lease or a blocked
// handler holds up other work. A shorter one would disturb the spinners.
const watchdogTick = 2 * time.Millisecond

func (e *Engine) watchLocked() {
	e.recentWork = true
	if !e.hasWatchdog {
		e.hasWatchdog = true
		e.goLocked(e.watch)
	}
	if !e.watching {
		e.watching = true
		e.alertLocked()
	}
}

func (e *Engine) alertLocked() {
	select {
	case e.alert <- struct{}{}:
	default:
	}
}

func (e *Engine) watch() {
	timer := time.NewTimer(watchdogTick)
	defer timer.Stop()
	for {
		select {
		case <-timer.C:
			e.inspect()
		case <-e.alert:
		}
		e.mu.Lock()
		e.watching = len(e.pollers)+len(e.leases) > 0 || len(e.spares) > 1 || e.recentWork && !e.closed
		e.hasWatchdog, e.recentWork = e.watching || !e.closed, false
		watching, stay := e.watching, e.hasWatchdog
		e.mu.Unlock()
		switch {
		case watching:
			timer.Reset(watchdogTick)
		case !stay:
			return
		}
	}
}

func (e *Engine) inspect() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.dismissLocked(len(e.spares) / 2)
	before := len(e.leases)
	e.leases = slices.DeleteFunc(e.leases, func(t *Task) bool {
		if !t.renewed.Swap(false) {
			t.streak.Store(0)
			t.heatLocked(leased)
		}
		t.listed = t.state.Load()&phaseMask == leased
		return !t.listed
	})
	if len(e.leases) != before {
		e.lent.Store(new(slices.Clone(e.leases)))
	}
	for i := len(e.pollers) - 1; i >= 0; i-- {
		p := e.pollers[i]
		// Zero stands for "not seen yet", which gives a new poller a whole tick.
		if polls := p.polls.Load() + 1; polls != p.lastPolls {
			p.lastPolls = polls
		} else if len(p.list) > 0 {
			p.replaceLocked()
		}
	}
}

// replaceLocked hands a stuck poller's tasks to others. It exits when its handler returns.
func (p *poller) replaceLocked() {
	e := p.engine
	p.retired.Store(true)
	p.leaveLocked()
	waiting := e.inbox
	e.inbox = nil
	for _, h := range waiting {
		e.enqueueLocked(h)
	}
	for i := range p.list {
		task, old := p.list[i].task, p.list[i].state
		if now := advance(old, hot); task.state.CompareAndSwap(old, now) {
			e.enqueueLocked(entry{task: task, state: now})
		}
	}
}
