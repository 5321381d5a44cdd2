package progress

// An Errand is work that may block for any length of time, such as a slow handler.
//
// Waking a thread for one costs more than many of them take. So a poller with nothing
// else to do arms its task, runs the errand itself, and is polling again before the result leaves.
type Errand interface {
	// Run does the work.
	Run()
	// Report sends the result. It must not wait for the source, whose poller may be running it.
	Report()
}

// An assignment is what a library goroutine does next: an errand for a task, or else polling.
type assignment struct {
	task   *Task
	errand Errand
}

// Dispatch has a library goroutine run an errand. It calls nothing in the source, so any lock may be held.
func (t *Task) Dispatch(errand Errand) {
	t.dispatched.Add(1)
	t.errands.Add(1)
	t.engine.mu.Lock()
	defer t.engine.mu.Unlock()
	t.engine.assignLocked(assignment{t, errand})
}

// stepOut reports whether the poller has left h cold, and so can run its errand. Beside
// other errands it stays: more are likely to come, and each would have to wake a new poller.
func (p *poller) stepOut(h entry) bool {
	e := p.engine
	if len(p.list) > 1 || h.task.errands.Load() > 0 {
		return false
	}
	e.mu.Lock()
	free := len(e.inbox) == 0 && !p.retired.Load()
	if free {
		clear(p.list)
		p.list = p.list[:0]
		p.leaveLocked()
	}
	e.mu.Unlock()
	if free {
		h.task.errands.Add(1)
		if !h.cool() {
			h.task.Settle() // as after any poll of a task that has been taken over
		}
	}
	return free
}

// serve runs an errand, and reports whether the poller has then taken its task up.
func (p *poller) serve(a assignment) bool {
	a.errand.Run()
	a.task.errands.Add(-1)
	polling := p.stepIn(a.task)
	a.errand.Report()
	return polling
}

// stepIn makes a task hot and this poller's, if there is a core to spin on and nobody else is at work on the task.
func (p *poller) stepIn(t *Task) (ok bool) {
	e := p.engine
	if t.state.Load()&phaseMask == hot || t.rousing() || t.errands.Load() > 0 || e.callers.Load()+e.running.Load() >= e.spinLimit || e.mustSleep() {
		return false
	}
	t.minders.Add(1)
	t.source.Disarm()
	// A lease that the errand earned by its own calls ends with it.
	t.shift(leased, cold)
	e.mu.Lock()
	if e.hasRoomLocked() {
		var now state
		if now, ok = t.shift(cold, hot); ok {
			p.list = append(p.list, entry{task: t, state: now, sawTraffic: true})
			p.joinLocked()
			e.watchLocked()
		}
	}
	e.mu.Unlock()
	t.minders.Add(-1)
	t.Settle()
	return ok
}
