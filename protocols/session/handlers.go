package session

import "github.com/wasmlane/wasmlane/internal/progress"

// A Job is work that may run a user's handler, and so needs a library goroutine.
type Job interface {
	// RunLocked calls Unlock and Resume around the user's code.
	RunLocked()
}

// LaterLocked has a library goroutine run job, also after the session has ended.
func (s *Session) LaterLocked(job Job) {
	s.rx.jobs.Push(job)
	if !s.rx.pass.polling {
		s.task.Summon()
	}
}

func (s *Session) runJobsLocked() {
	rx := &s.rx
	rx.pass.activity |= progress.Served
	// Jobs that these jobs cause wait for the next pass, so that the lanes get their turn.
	for n := rx.jobs.Len(); rx.pass.library && n > 0 && rx.jobs.Len() > 0; n-- {
		rx.jobs.Pop().RunLocked()
	}
	if s.tx.work.Load() {
		s.sendWaitingLocked()
	}
}

// InLibraryLocked reports whether the running goroutine may call a handler.
func (s *Session) InLibraryLocked() bool { return s.rx.pass.library }

// Resume is Lock for a library goroutine that comes back from a handler.
func (s *Session) Resume() {
	s.Lock()
	s.rx.pass = pass{polling: true, library: true, activity: progress.Traffic | progress.Served}
	if s.heard.Load() {
		s.rx.pass.activity |= progress.Unanswered
	}
	if lane := s.rx.current; lane != nil {
		s.rx.pass.more = lane.behind
	}
}

// Lend is Unlock for a Receive that goes on using the frame's body. Others may
// poll past the frame meanwhile. One frame is lent at a time.
func (s *Session) Lend() *Lane {
	lane := s.rx.current
	lane.lent = lane.next
	s.mu.Unlock()
	return lane
}

// Reclaim is Resume after Lend.
func (s *Session) Reclaim(lane *Lane) {
	s.Resume()
	lane.lent = 0
	if s.rx.unkeep != nil {
		s.rx.unkeep()
		s.rx.unkeep = nil
	}
}

// keepLentLocked must precede any call that lets the driver reuse its arrivals.
func (s *Session) keepLentLocked(lane *Lane) {
	if lane.lent != 0 {
		s.rx.unkeep = lane.driver.Keep(lane.arrivals[lane.lent-1].Data)
		lane.lent = 0
	}
}
