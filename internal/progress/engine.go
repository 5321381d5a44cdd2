// Package progress decides which goroutine polls which session, and when
// spinning gives way to sleep.
//
// Each session is a Task in one of three states. A cold task is armed: its
// lanes call Wake when something arrives. A hot task is on a poller's list;
// pollers are library goroutines, and the only ones that run handlers. A leased
// task is left to callers who keep coming back to Spin, so that their results
// reach them with no hand-off. A watchdog ends unused leases and replaces
// pollers that are stuck in a handler.
//
// No wake-up is lost, because Wake is ignored only while a task is hot, leased
// or spun on by a caller, and each of those ends in Source.Arm, which looks for
// work after it has asked for the next Wake.
//
// Engine.mu is a leaf: no Source is called while it is held.
package progress

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
)

// An Engine polls one node's tasks. Its goroutines sleep while all are cold.
type Engine struct {
	spinLimit    int32
	checkSockets func()
	sleepers     sync.Pool
	patience     patience
	manners

	// callers and running count the spinning callers and the pollers. Together
	// they spin on at most spinLimit cores, and callers come first.
	callers, running atomic.Int32
	hasInbox         atomic.Bool
	// lent is a copy of leases for spinning callers, who poll them all.
	lent atomic.Pointer[[]*Task]

	mu      sync.Mutex
	inbox   []entry // hot tasks that no poller has adopted yet
	pollers []*poller
	// spares are sleeping pollers, the latest last. One wakes faster than a new one starts and grows its stack.
	spares     []*poller
	leases     []*Task
	watching   bool
	recentWork bool
	goroutines int
	closed     bool
	// alert wakes the watchdog, if hasWatchdog.
	alert       chan struct{}
	hasWatchdog bool
	exited      Signal
}

// NewEngine returns an engine that spins on at most spinLimit cores. With none to spare,
// one waiter may still linger: it gives way to others for about the time that a sleep
// would cost. Spinners call checkSockets now and then, since Go's network poller may starve.
func NewEngine(spinLimit int, linger bool, checkSockets func()) *Engine {
	e := &Engine{spinLimit: int32(spinLimit), checkSockets: checkSockets, alert: make(chan struct{}, 1)}
	if e.patience.longest = maxSpin; spinLimit == 0 && linger {
		e.spinLimit, e.lingers, e.patience.longest = 1, true, maxLinger
	}
	return e
}

// Go runs f on a library goroutine that Close waits for.
func (e *Engine) Go(f func()) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.goLocked(f)
}

func (e *Engine) goLocked(f func()) {
	e.goroutines++
	go func() {
		defer e.exit()
		f()
	}()
}

func (e *Engine) exit() {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.goroutines--; e.goroutines == 0 {
		e.exited.Fire()
	}
}

// Close waits, until ctx ends, for the engine's goroutines. The caller has
// ended every source, so only a handler can hold one up.
func (e *Engine) Close(ctx context.Context) error {
	e.mu.Lock()
	e.closed = true
	e.dismissLocked(len(e.spares))
	e.alertLocked()
	ticket, idle := e.exited.Ticket(), e.goroutines == 0
	e.mu.Unlock()
	if idle {
		return nil
	}
	return Sleep(ctx, ticket)
}

// enqueueLocked gives a hot task to a new poller, or to those that are running.
func (e *Engine) enqueueLocked(hot entry) {
	e.inbox = append(e.inbox, hot)
	e.hasInbox.Store(true)
	if e.hasRoomLocked() {
		e.assignLocked(assignment{})
	}
	e.watchLocked()
}

func (e *Engine) hasRoomLocked() bool { return len(e.pollers) < int(max(e.spinLimit, 1)) }

// assignLocked wakes the latest spare, or starts a poller.
func (e *Engine) assignLocked(a assignment) {
	var p *poller
	if last := len(e.spares) - 1; last >= 0 {
		p = e.spares[last]
		e.spares = slices.Delete(e.spares, last, last+1)
	} else {
		p = &poller{engine: e, next: make(chan assignment, 1)}
		e.goLocked(p.live)
	}
	if a.errand == nil {
		p.joinLocked()
	}
	p.next <- a
}

// dismissLocked ends the n spares that have slept longest.
func (e *Engine) dismissLocked(n int) {
	for _, p := range e.spares[:n] {
		close(p.next)
	}
	e.spares = slices.Delete(e.spares, 0, n)
}

func (e *Engine) maySpin() bool {
	return e.callers.Load()+e.running.Load() <= e.spinLimit && !e.mustSleep()
}
