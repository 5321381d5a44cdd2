package session

import (
	"github.com/wasmlane/wasmlane/hostfabric"
	"github.com/wasmlane/wasmlane/internal/progress"
	"github.com/wasmlane/wasmlane/protocols/wire"
)

// A Job is work that may run a user's handler, and so needs a library goroutine.
type Job interface {
	// RunLocked calls Unlock and Resume around the user's code, or else returns that as an errand.
	RunLocked() progress.Errand
	// Brief reports whether it is likely to send an answer within microseconds.
	Brief() bool
}

// LaterLocked has a library goroutine run job, also after the session has ended.
func (s *Session) LaterLocked(job Job) {
	s.rx.jobs.Push(job)
	if !s.rx.pass.polling {
		s.task.Summon()
	}
}

// runJobsLocked returns the last job's errand, which the poller may be free to run.
func (s *Session) runJobsLocked() (errand progress.Errand) {
	rx := &s.rx
	rx.pass.activity |= progress.Served
	for rx.pass.library && rx.jobs.Len() > 0 {
		if errand != nil {
			s.task.Dispatch(errand)
		}
		job := rx.jobs.Pop()
		if more := rx.jobs.Len() > 0 && rx.jobs.At(0).Brief(); more != s.briefJobNext.Load() {
			s.briefJobNext.Store(more)
		}
		errand = job.RunLocked()
	}
	return errand
}

// InLibraryLocked reports whether the running goroutine may call a handler.
func (s *Session) InLibraryLocked() bool { return s.rx.pass.library }

// NextInLibraryLocked reports whether the running goroutine would start a new job next, as far as it has read.
func (s *Session) NextInLibraryLocked() bool {
	lane := s.rx.current
	return s.rx.pass.library && s.rx.jobs.Len() == 0 && (lane == nil || lane.next == lane.count)
}

// Resume is Lock for a library goroutine that comes back from a handler. The
// watchdog may have replaced it meanwhile and no longer looks after it, so its
// pass starts no other handler and holds no frame back.
func (s *Session) Resume() {
	s.Lock()
	s.rx.pass = pass{paused: true, activity: progress.Traffic | progress.Served}
	s.Served()
	if lane := s.rx.current; lane != nil {
		s.rx.pass.more = lane.behind
	}
}

// Served ends any lease that a handler earned by its own blocking calls. Nobody would poll for the next request.
func (s *Session) Served() {
	if s.task.Leased() {
		s.task.Summon()
	}
}

// A Run is consecutive frames of one kind and arg, lent to a handler where they lie.
type Run struct {
	lane *Lane
	cost uint64
	// Frames are whole, with their headers.
	Frames []hostfabric.Arrival
}

// Lend is Unlock for a Receive that goes on using its frame. It takes with it the
// like frames that follow, if their bodies have at least minBody bytes, since one
// unlocking then serves them all. Others may poll past them meanwhile. One run is lent at a time.
func (s *Session) Lend(run *Run, kind wire.Kind, arg uint64, minBody int) error {
	lane := s.rx.current
	first := lane.next - 1
	run.lane, run.cost = lane, kind.Cost(len(lane.arrivals[first].Data)-wire.HeaderSize)
	if lane.next < lane.count {
		if err := s.extendLocked(run, kind, arg, minBody); err != nil {
			return err
		}
	}
	run.Frames = lane.arrivals[first:lane.next]
	lane.lent = run
	s.mu.Unlock()
	return nil
}

func (s *Session) extendLocked(run *Run, kind wire.Kind, arg uint64, minBody int) error {
	lane, frames, bodies := run.lane, 0, 0
	for i := range lane.arrivals[lane.next:lane.count] {
		next := &lane.arrivals[lane.next+i]
		if len(next.Data) < wire.HeaderSize+minBody || len(next.Data) > hostfabric.MaxFrame || next.Rest != 0 ||
			wire.ParseHeader(next.Data) != (wire.Header{Kind: kind, Position: s.rx.accepted + uint64(i), Arg: arg}) {
			break
		}
		frames, bodies = frames+1, bodies+len(next.Data)-wire.HeaderSize
	}
	trait := &wire.Traits[kind]
	lane.next += frames
	run.cost += uint64(frames*int(trait.Overhead) + bodies)
	s.rx.accepted += uint64(frames)
	if s.countLocked(lane, trait, frames, bodies) {
		return nil
	}
	return s.reviewLocked(trait.Class)
}

// Reclaim is Resume after Lend. It releases the run's credit.
func (s *Session) Reclaim(run *Run, kind wire.Kind) {
	s.Resume()
	run.lane.lent = nil
	if s.rx.unkeep != nil {
		s.rx.unkeep()
		s.rx.unkeep, run.lane, run.Frames = nil, nil, nil
	}
	s.releaseLocked(wire.Traits[kind].Class, run.cost)
}

// keepLentLocked must precede anything that would reuse a lane's arrivals or their memory.
func (s *Session) keepLentLocked(lane *Lane) {
	if lane.lent != nil {
		s.rx.unkeep = lane.driver.Keep(lane.lent.Frames)
		lane.lent, lane.arrivals = nil, new(arrivals)
	}
}
