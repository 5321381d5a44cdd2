package session

import (
	"fmt"

	"github.com/wasmlane/wasmlane/hostfabric"
	"github.com/wasmlane/wasmlane/internal/cpu"
	"github.com/wasmlane/wasmlane/internal/fault"
	"github.com/wasmlane/wasmlane/internal/progress"
	"github.com/wasmlane/wasmlane/protocols/internal/fifo"
	"github.com/wasmlane/wasmlane/protocols/wire"
)

const (
	// After streamRun arrivals without an answer the peer is streaming. A reader
	// who follows it closely takes away the cache line that it is writing, so one
	// who has caught up looks away for streamRest polls.
	streamRun  = 32
	streamRest = 64
	// StepLocked looks at a lane stepTries times, and declines once in stepRun calls.
	stepTries = 4
	stepRun   = 256
	// A caller who never finds the lane empty keeps its lease by taking keepingUp bytes in each tick.
	keepingUp = 128 << 10
	// closeLooks is how often one poll looks at an empty ring in a conversation.
	closeLooks = 64
	// A lane other than the peer's ordered one is polled this long after its last chunk.
	sideLanePolls = 256
)

type receiver struct {
	pass pass
	// accepted is the next sequence number.
	accepted uint64
	credit   [wire.Classes]window
	// withheld says that credit waits for the replay store to shrink.
	withheld bool
	// current is the peer's ordered lane, the only one that is always polled.
	current *Lane
	// run counts the passes that brought data since any was sent.
	run     int
	gotData bool
	// taken is about how much has come since a pass last showed that its caller keeps up.
	taken int
	steps uint
	jobs  fifo.Queue[Job]
	// unkeep releases the view that a slow handler holds.
	unkeep func()
	// farewell, once set, ends the session when the lanes have been read out.
	farewell error
}

// A pass is the state of one Poll, which belongs to whoever holds the lock.
type pass struct {
	polling, library, alone bool
	// paused leaves the rest of a lane's batch for the next pass, and more says that a lane has more to give.
	paused, more bool
	activity     progress.Activity
}

// source is a Session as its task sees it.
type source Session

func (src *source) Poll(mode progress.Mode) progress.Activity {
	s := (*Session)(src)
	if s.wanted.Load() != 0 || !s.mu.TryLock() {
		return 0
	}
	rx := &s.rx
	rx.pass = pass{polling: true, library: mode&progress.Library != 0, alone: mode&progress.Alone != 0}
	// A handler runs unlocked, so the list may change under the loop.
	for i := 0; i < len(s.lanes); i++ {
		if lane := s.lanes[i]; !lane.armed || lane == rx.current || lane.woken.Load() {
			s.pollLaneLocked(lane)
		}
	}
	if rx.farewell != nil {
		s.readOutLocked()
	}
	if s.tx.work.Load() || s.bulk.Pending() {
		s.sendWaitingLocked()
	}
	if rx.jobs.Len() > 0 {
		s.runJobsLocked()
	}
	if rx.gotData {
		s.endTurnLocked()
	}
	activity := rx.pass.activity
	s.mu.Unlock()
	return activity
}

// sendWaitingLocked lets the frames that this pass has caused share a write with its chunks, or with the next pass's.
func (s *Session) sendWaitingLocked() {
	tx, pushing := &s.tx, s.bulk.Pending()
	tx.mu.Lock()
	moved := s.pumpLocked(s.rx.pass.more || pushing)
	tx.mu.Unlock()
	if pushing {
		moved = s.bulk.Push() || moved
		tx.mu.Lock()
		s.releaseBurstLocked()
		tx.burst.pushing = s.bulk.Pending() && !tx.stuck
		if tx.burst.pushing {
			tx.work.Store(true) // so that the next pump sees it end
		}
		tx.mu.Unlock()
	}
	if moved {
		s.rx.pass.activity |= progress.Traffic
	}
}

func (s *Session) pollLaneLocked(lane *Lane) {
	rx := &s.rx
	if lane.next == lane.count && !s.fetchLocked(lane) {
		return
	}
	for lane.next < lane.count && !rx.pass.paused {
		if err := s.acceptLocked(lane); err != nil {
			s.endLocked(fmt.Errorf("on lane %s: %w", lane.name, err), true)
			return
		}
	}
	rx.pass.paused = false
	rx.pass.more = rx.pass.more || lane.chunk.left > 0
	if lane.retainer == nil && lane.received-lane.acked >= ackEvery {
		lane.acked = lane.received
		s.reportLocked()
	}
}

// fetchLocked takes the next batch from a lane, and reports whether there is one.
func (s *Session) fetchLocked(lane *Lane) bool {
	rx := &s.rx
	if lane.resting > 0 {
		lane.resting--
		cpu.Pause()
		return false
	}
	if lane.woken.Load() {
		lane.woken.Store(false)
		lane.armed = false
	}
	s.keepLentLocked(lane)
	// In a conversation, looking past the first frame would cost a cache miss.
	batch := lane.arrivals[:]
	if rx.run == 0 && !lane.info.Coalesce {
		batch = batch[:1]
	}
	var n int
	var err error
	if lane.chunk.left > 0 {
		err = s.readChunkLocked(lane)
	}
	for looks := s.looksLocked(lane); looks > 0 && n == 0 && lane.chunk.left == 0 && err == nil; looks-- {
		n, err = lane.driver.Poll(batch)
	}
	if n == 0 {
		s.quietLocked(lane, err)
		return false
	}
	raceReceived()
	rx.taken += n * (len(batch[0].Data) + 256)
	lane.next, lane.count, lane.spoke, lane.armed = 0, n, true, false
	lane.behind = n == len(lane.arrivals)
	rx.pass.more = rx.pass.more || lane.behind
	rx.pass.activity |= progress.Chores
	if rx.run > streamRun && !lane.behind && !lane.info.Coalesce && len(batch[n-1].Data) < 256 {
		lane.resting = streamRest
	}
	return true
}

// looksLocked says how often to look at an empty lane. In a conversation on shared
// memory, a look costs far less than a pass, and the answer is due within a few.
func (s *Session) looksLocked(lane *Lane) int {
	if s.rx.pass.alone && s.rx.run == 0 && lane == s.rx.current && !lane.info.Coalesce && !s.tx.work.Load() && !s.bulk.Pending() {
		return closeLooks
	}
	return 1
}

// quietLocked deals with a lane that had nothing to give.
func (s *Session) quietLocked(lane *Lane, err error) {
	lane.behind = false
	s.rx.pass.more = s.rx.pass.more || lane.chunk.left > 0 && s.rx.pass.activity != 0
	if failure := lane.sendFailure.Load(); err == nil && failure != nil {
		err = *failure
	}
	switch {
	case err != nil:
		s.failLocked(lane, err)
		s.rx.pass.activity |= progress.Chores
	case lane == s.rx.current:
	case lane.patience > 0:
		lane.patience--
	default:
		lane.armed = lane.driver.WakeOnArrival()
	}
}

// acceptLocked takes the lane's next arrival.
func (s *Session) acceptLocked(lane *Lane) error {
	rx, arrival := &s.rx, &lane.arrivals[lane.next]
	frame := arrival.Data
	lane.next++
	if len(frame) < wire.HeaderSize {
		return fault.Violation("a frame is shorter than its header")
	}
	h, body := wire.ParseHeader(frame), frame[wire.HeaderSize:]
	switch {
	case h.Kind == wire.Chunk || h.Kind == wire.Stripe:
		return s.onChunkLocked(lane, h, body, arrival.Rest)
	case arrival.Rest != 0 || h.Kind >= wire.Kinds || len(frame) > hostfabric.MaxFrame:
		return fault.Violation(fmt.Sprintf("a frame of kind %d and %d bytes", h.Kind, len(frame)+arrival.Rest))
	case h.Kind < wire.FirstSequenced:
		return s.onUnsequencedLocked(lane, h, body)
	case h.Position < rx.accepted:
		return nil // It came by another lane before.
	case h.Position > rx.accepted:
		return fault.Violation(fmt.Sprintf("frame %d came before frame %d", h.Position, rx.accepted))
	}
	if rx.current != lane {
		rx.current = lane
	}
	trait := &wire.Traits[h.Kind]
	rx.accepted++
	rx.gotData = rx.gotData || trait.Data
	if trait.Class == wire.Requests || trait.Class == wire.Calls {
		rx.pass.activity |= progress.Asked
	}
	if !s.countLocked(lane, trait, 1, len(body)) {
		if err := s.reviewLocked(trait.Class); err != nil {
			return err
		}
	}
	return s.byKind[h.Kind].Receive(h.Kind, h.Arg, body)
}

// countLocked charges for frames of one kind, with bodies of the given total
// length. It returns false if reviewLocked must follow.
func (s *Session) countLocked(lane *Lane, trait *wire.Trait, frames, bodies int) bool {
	rx, w := &s.rx, &s.rx.credit[trait.Class]
	lane.received += uint64(frames*wire.HeaderSize + bodies)
	w.received += uint64(frames*int(trait.Overhead) + bodies)
	rx.pass.activity |= progress.Traffic
	return w.received <= w.calmUpTo
}

// endTurnLocked, after data has come, notes whether anything was sent since the last did.
func (s *Session) endTurnLocked() {
	rx := &s.rx
	rx.gotData = false
	if rx.taken < keepingUp {
		rx.pass.activity |= progress.Dawdling
	} else {
		rx.taken = 0
	}
	if s.heard.Load() {
		rx.run++
		rx.pass.activity |= progress.Unanswered
	} else if !rx.pass.more {
		s.heard.Store(true)
		rx.run = 0
	}
}

func (s *Session) onUnsequencedLocked(lane *Lane, h wire.Header, body []byte) error {
	switch h.Kind {
	case wire.Ping:
		s.answerLocked(lane, &lane.pongDue, h.Arg)
	case wire.StripesLanded:
		return s.onStripesLandedLocked(lane, h.Arg)
	case wire.Pong:
		s.onPongLocked(lane, h.Arg)
	case wire.Status:
		s.rx.current = lane
		if err := s.onStatusLocked(h.Position, body); err != nil {
			return err
		}
		if s.rx.withheld {
			s.reportLocked()
		}
	case wire.Goodbye:
		s.rx.farewell = goodbyeCause(string(body))
		return s.onStatusLocked(h.Position, nil)
	default:
		return fault.Violation(fmt.Sprintf("a frame of kind %d", h.Kind))
	}
	return nil
}

// PauseLocked ends a caller's poll after this frame, which it was waiting for.
// The next frames stay on the lane, where its next call can take them without a copy.
func (s *Session) PauseLocked() { s.rx.pass.paused = !s.rx.pass.library }

// StepLocked takes frames from the peer's ordered lane until one of them causes
// PauseLocked, or none comes for a moment. It is a short cut for a caller who holds
// the lease and expects the very next frame, and may do nothing.
func (s *Session) StepLocked() {
	rx := &s.rx
	// Now and then the caller must poll in full, for the other lanes' sake.
	if rx.steps++; rx.current == nil || rx.steps%stepRun == 0 || s.tx.work.Load() || s.bulk.Pending() || !s.task.Leased() {
		return
	}
	rx.pass.alone = true
	for tries := 0; tries < stepTries && rx.current != nil && !rx.gotData; tries++ {
		s.pollLaneLocked(rx.current)
	}
	if rx.gotData {
		s.endTurnLocked()
	}
	s.task.Polled(rx.pass.activity)
	if rx.farewell != nil || s.bulk.Pending() {
		s.task.Summon()
	}
}

func (src *source) Arm() bool {
	s := (*Session)(src)
	s.Lock()
	defer s.Unlock()
	idle := s.rx.jobs.Len() == 0 && s.rx.farewell == nil
	for _, lane := range s.lanes {
		lane.resting, lane.patience = 0, 0
		if lane.next < lane.count || lane.woken.Load() {
			return false
		}
		s.keepLentLocked(lane)
		lane.armed = lane.driver.WakeOnArrival()
		idle = idle && lane.armed && lane.sendFailure.Load() == nil
	}
	if !s.tx.work.Load() && !s.bulk.Pending() {
		return idle
	}
	s.tx.mu.Lock()
	defer s.tx.mu.Unlock()
	if s.bulk.Pending() && !s.tx.stuck {
		return false
	}
	if !s.tx.burst.tended {
		s.releaseBurstLocked()
	}
	for _, lane := range s.lanes {
		idle = idle && (!lane.full || lane.driver.WakeOnRoom())
	}
	return idle
}
