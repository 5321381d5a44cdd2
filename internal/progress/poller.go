package progress

import (
	"runtime"
	"slices"
	"sync/atomic"
	"time"

	"github.com/wasmlane/wasmlane/internal/cpu"
)

const (
	// A clock read costs as much as an empty pass, so most passes go without.
	clockEvery   = 8
	socketsEvery = 64 * clockEvery
	// After handOverAfter a poller lets the goroutine that it has woken have the P.
	handOverAfter = time.Microsecond
)

// An entry is one spell of a task being hot.
type entry struct {
	task  *Task
	state state
	// The rest belongs to the poller.
	lapsed, sawTraffic bool
	idleSince          time.Duration
}

func (h *entry) stale() bool { return h.task.state.Load() != h.state }

// A poller is a library goroutine with its own list of hot tasks.
type poller struct {
	engine *Engine
	// next wakes a spare. It is closed to end one.
	next chan assignment
	// list is resized only by the poller, under Engine.mu.
	list       []entry
	unanswered bool

	polls     atomic.Uint32
	lastPolls uint32 // the watchdog's
	retired   atomic.Bool
}

func (p *poller) live() {
	for a := range p.next {
		if a.errand == nil {
			a = p.run()
		} else {
			a.task.dispatched.Add(-1)
			a.task.source.Awake()
		}
		for a.errand != nil && p.serve(a) {
			a = p.run()
		}
		if !p.rest() {
			return
		}
	}
}

// rest makes the poller a spare, unless it is to exit.
func (p *poller) rest() bool {
	e := p.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.closed || p.retired.Load() {
		return false
	}
	if e.spares = append(e.spares, p); len(e.spares) > 1 {
		e.watchLocked()
	}
	return true
}

// run polls until the list is empty, or until it has stepped out for the errand that it returns.
func (p *poller) run() assignment {
	e := p.engine
	for pass, dirty := 1, true; ; pass++ {
		if (dirty || e.hasInbox.Load()) && !p.refresh() {
			return assignment{}
		}
		dirty = false
		busy, eager := false, e.eager()
		for i := range p.list {
			h := &p.list[i]
			if h.stale() {
				dirty = true
				continue
			}
			mode := Library
			if len(p.list) == 1 && h.sawTraffic && !eager {
				mode |= Alone
			}
			task := h.task
			activity, errand := task.source.Poll(mode)
			p.polls.Add(1)
			if h.lapsed {
				h.lapsed = false
				task.judgeLapse(activity)
			}
			if activity != 0 {
				busy = true
				p.note(h, activity)
			} else if !h.sawTraffic || !e.maySpin() {
				h.cool()
			}
			if errand != nil {
				if p.stepOut(*h) {
					return assignment{task, errand}
				}
				task.Dispatch(errand)
			}
			// Whoever has taken the task over may have gone to sleep before this poll ended.
			if p.retired.Load() {
				task.Settle()
				return assignment{}
			} else if activity != 0 && h.stale() {
				task.Settle()
			}
		}
		if pass%clockEvery == 0 || eager && !busy {
			p.review(busy, eager)
			if pass%socketsEvery == 0 {
				e.checkSockets()
			}
		}
	}
}

// refresh drops stale entries and adopts new ones, and reports whether to go on.
func (p *poller) refresh() bool {
	e := p.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	if p.retired.Load() {
		return false
	}
	p.list = append(p.list, e.inbox...)
	p.list = slices.DeleteFunc(p.list, func(h entry) bool { return h.stale() })
	clear(e.inbox)
	e.inbox = e.inbox[:0]
	e.hasInbox.Store(false)
	if len(p.list) > 0 {
		return true
	}
	p.leaveLocked()
	return false
}

func (p *poller) joinLocked() {
	e := p.engine
	p.lastPolls, p.unanswered = 0, false
	e.pollers = append(e.pollers, p)
	e.running.Add(1)
}

func (p *poller) leaveLocked() {
	e := p.engine
	e.pollers = slices.DeleteFunc(e.pollers, func(other *poller) bool { return other == p })
	e.running.Add(-1)
}

func (p *poller) note(h *entry, activity Activity) {
	if activity&Traffic == 0 {
		return
	}
	if h.sawTraffic {
		p.engine.patience.paid()
	}
	p.engine.hear(activity)
	h.sawTraffic, h.idleSince = true, 0
	// Work that needed no handler may have completed a sleeping caller's operation.
	p.unanswered = activity&(Served|Unanswered) == Served|Unanswered || activity&Served == 0
	if activity&Served != 0 && h.task.streak.Load() != 0 {
		h.task.streak.Store(0)
	}
}

// review cools the tasks that have been idle too long, and gives way to others
// when all are idle.
func (p *poller) review(busy, eager bool) {
	now, patience := cpu.Now(), &p.engine.patience
	leastIdle, hot := maxSpin, false
	for i := range p.list {
		h := &p.list[i]
		if h.idleSince == 0 {
			h.idleSince = now
		}
		idle := now - h.idleSince
		leastIdle = min(leastIdle, idle)
		if idle > patience.limit() && h.cool() {
			patience.wasted()
		}
		hot = hot || !h.stale()
		p.unanswered = p.unanswered || h.task.dispatched.Load() > 0
	}
	switch {
	case busy || !hot:
	case p.unanswered && leastIdle > handOverAfter:
		p.unanswered = false
		runtime.Gosched()
	case eager || leastIdle > yieldAfter:
		p.engine.giveWay()
	}
}

func (h *entry) cool() bool {
	if !h.task.state.CompareAndSwap(h.state, advance(h.state, cold)) {
		return false
	}
	h.task.Settle()
	return true
}
