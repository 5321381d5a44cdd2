package progress

import (
	"sync/atomic"
	"time"
)

// A Source is something to poll. Its methods may be called from many goroutines at once.
type Source interface {
	// Poll does the work that is ready. For the library it may leave an errand to be run.
	Poll(mode Mode) (Activity, Errand)
	// Arm asks for a Wake when there is new work. It returns false if there is work already.
	Arm() bool
	// Disarm says that the Wake is not needed before the next Arm. It may still come.
	Disarm()
	// Awake is called by each goroutine that Task.Waking counted, once it no longer does.
	Awake()
}

// A Mode says who polls.
type Mode uint8

const (
	// Library lets the poll run handlers, and so block.
	Library Mode = 1 << iota
	// Alone says that the poller spins on nothing else, so the poll may linger for a moment.
	Alone
)

// Activity says what a Poll did. Zero means nothing.
type Activity uint8

const (
	// Chores is work after which no more is expected, such as a heartbeat.
	Chores Activity = 1 << iota
	// Traffic is work after which it pays to spin.
	Traffic
	// Served means that there was work for a library goroutine. A caller has left it undone.
	Served
	// Unanswered means that nothing was sent in return. A handler may have woken a goroutine instead.
	Unanswered
	// Asked means that the peer asked for something that no local caller was bound to be polling for.
	Asked
	// Dawdling means that a caller takes frames too slowly to be left in charge: others may wait behind them.
	Dawdling
	// Heard means that the peer sent data, and not only credit or an acknowledgement.
	Heard
)

// A state is a phase in its low bits, above which a generation tells one spell
// of being hot from the next, so that a poller can tell that its entry is stale.
type state = uint64

const (
	cold state = iota
	hot
	leased
	phaseMask  = 3
	generation = 4
)

// A Task schedules one Source. Its methods are safe from any goroutine.
type Task struct {
	engine *Engine
	source Source
	state  atomic.Uint64

	// parked counts sleeping callers, who rely on somebody else to poll.
	parked atomic.Int32
	// roused and dispatched count the sleepers and the errands that have yet to run.
	roused, dispatched atomic.Int32
	// errands counts those that are dispatched or running.
	errands atomic.Int32
	// minders counts those who have disarmed a cold task, such as callers who spin without a lease. Each calls Settle when it stops.
	minders atomic.Int32
	// renewed tells the watchdog that a caller has polled since its last tick.
	renewed atomic.Bool
	// streak counts the calls that came in quick succession, up to lastCall.
	streak   atomic.Int32
	lastCall atomic.Int64
	// distrust is how many times the streak that earns a lease has been doubled.
	distrust atomic.Int32
	listed   bool // in Engine.leases; guarded by Engine.mu
}

// NewTask returns a cold task. Wake it once its source has something to arm.
func (e *Engine) NewTask(source Source) *Task { return &Task{engine: e, source: source} }

// Wake makes sure that the source is polled soon. It never blocks and calls
// nothing in the source, so any lock may be held.
func (t *Task) Wake() {
	if !t.unattended() {
		return
	}
	t.engine.mu.Lock()
	defer t.engine.mu.Unlock()
	t.heatLocked(cold)
}

func (t *Task) unattended() bool { return t.state.Load()&phaseMask == cold && t.minders.Load() == 0 }

// Summon is Wake for work that callers will not do. It ends a lease.
func (t *Task) Summon() {
	t.streak.Store(0)
	t.shift(leased, cold)
	t.Wake()
}

func (t *Task) heatLocked(from state) {
	if now, ok := t.shift(from, hot); ok {
		t.engine.enqueueLocked(entry{task: t, state: now, lapsed: from == leased})
	}
}

// shift changes the phase, if it is from.
func (t *Task) shift(from, to state) (state, bool) {
	for {
		old := t.state.Load()
		if old&phaseMask != from {
			return old, false
		}
		if now := advance(old, to); t.state.CompareAndSwap(old, now) {
			return now, true
		}
	}
}

func advance(old, phase state) state { return old&^phaseMask + generation + phase }

// Settle arms a cold task again, after a caller has changed what it waits for.
// The source's locks must not be held.
func (t *Task) Settle() {
	if t.unattended() && !t.source.Arm() {
		t.Wake()
	}
}

// Callers earn a lease by leaseStreak calls, each within leaseGap of the last.
// One who calls once and then waits on a channel never delays a handler.
const (
	leaseStreak = 8
	leaseGap    = time.Millisecond
	// Once a lease has lapsed it takes more calls, during which a poller can catch up.
	// Each lapse that kept the peer's requests waiting makes that eight times as many.
	minDistrust = 3
	maxDistrust = 15
)

// judgeLapse takes the first poll after a lease ran out.
func (t *Task) judgeLapse(activity Activity) {
	change := int32(-1)
	if activity&(Served|Asked) != 0 {
		change = 3
	}
	t.distrust.Store(min(max(t.distrust.Load()+change, minDistrust), maxDistrust))
}
