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
	if !e.watching {
		e.watching = true
		e.goLocked(e.watch)
	}
}

func (e *Engine) watch() {
	ticker := time.NewTicker(watchdogTick)
	defer ticker.Stop()
	closing := e.closing
	for {
		select {
		case <-ticker.C:
			if !e.inspect() {
				return
			}
		case <-closing:
			closing = nil
			if !e.keepWatching() {
				return
			}
		}
	}
}

func (e *Engine) inspect() bool {
	e.mu.Lock()
	before := len(e.leases)
	e.leases = slices.DeleteFunc(e.leases, func(t *Task) bool {
		if !t.renewed.Swap(false) {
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
	recent := e.recentWork
	e.recentWork = false
	e.mu.Unlock()
	return recent || e.keepWatching()
}

func (e *Engine) keepWatching() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.watching = len(e.pollers)+len(e.leases) > 0
	return e.watching
}

// replaceLocked hands a stuck poller's tasks to others. It exits when its handler returns.
func (p *poller) replaceLocked() {
	e := p.engine
	p.retireLocked()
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
