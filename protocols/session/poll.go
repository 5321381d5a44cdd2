package session

import (
	"github.com/wasmlane/wasmlane/internal/cpu"
	"github.com/wasmlane/wasmlane/internal/progress"
)

const (
	// After streamRun arrivals without an answer the peer is streaming. A reader
	// who follows it closely takes away the cache line that it is writing, so one
	// who has caught up looks away for streamRest polls, if the frames are smaller than
	// restBelow. A batch of less than caughtUp bytes was all that there was.
	streamRun  = 32
	streamRest = 128
	restBelow  = 4 << 10
	caughtUp   = 12 << 10
	// So does one who has caught up with restAbove of a chunk to come: an empty read takes the socket's lock from the writer.
	restAbove = 128 << 10
	// A caller who never finds the lane empty keeps its lease by taking keepingUp bytes in each tick.
	keepingUp = 128 << 10
	// closeLooks is how often one poll looks at an empty ring in a conversation.
	closeLooks = 64
	// A lane other than the peer's ordered one is polled this long after its last chunk.
	sideLanePolls = 256
)

// A pass is the state of one Poll, which belongs to whoever holds the lock.
type pass struct {
	polling, library, alone bool
	// paused leaves the rest of a lane's batch for the next pass, and more says that a lane has more to give.
	paused, more bool
	activity     progress.Activity
}

// source is a Session as its task sees it.
type source Session

// Poll implements progress.Source: it reads the lanes, sends what waits, and runs a job.
func (src *source) Poll(mode progress.Mode) (activity progress.Activity, errand progress.Errand) {
	s := (*Session)(src)
	if s.wanted.Load() != 0 || !s.mu.TryLock() {
		return 0, nil
	}
	rx := &s.rx
	rx.pass = pass{polling: true, library: mode&progress.Library != 0, alone: mode&progress.Alone != 0}
	// A pass runs one handler, so jobs that are left over go before a frame can claim this one's.
	jobsFirst := rx.pass.library && rx.jobs.Len() > 0
	// A handler runs unlocked, so the list may change under the loop.
	for i := 0; i < len(s.lanes) && !jobsFirst; i++ {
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
		errand = s.runJobsLocked()
	}
	if rx.gotData {
		s.endTurnLocked()
	}
	activity = rx.pass.activity
	s.mu.Unlock()
	return activity, errand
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
			s.violatedLocked(lane, err)
			return
		}
	}
	rx.pass.paused = false
	rx.pass.more = rx.pass.more || lane.chunk.left > 0
	if lane.retainer == nil {
		s.acknowledgeLocked(lane)
	}
}

// acknowledgeLocked now and then lets the peer drop what it keeps for replay.
func (s *Session) acknowledgeLocked(lane *Lane) {
	if lane.received-lane.acked >= ackEvery {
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
		if lane.chunk.left >= restAbove {
			lane.resting = streamRest
		}
	}
	for looks := s.looksLocked(lane); looks > 0 && n == 0 && lane.chunk.left == 0 && err == nil; looks-- {
		n, err = lane.driver.Poll(batch)
	}
	if lane.moves.Len() > 0 {
		if err := s.reapLocked(lane); err != nil {
			s.failLocked(lane, err)
			return false
		}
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
	if last := len(batch[n-1].Data); rx.run > streamRun && !lane.behind && !lane.info.Coalesce && last < restBelow && n*(last+32) < caughtUp {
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
	case lane == s.rx.current, lane.moves.Len() > 0:
	case lane.patience > 0:
		lane.patience--
	default:
		lane.armed = lane.driver.WakeOnArrival()
	}
}

// endTurnLocked, after data has come, notes whether anything was sent since the last did.
func (s *Session) endTurnLocked() {
	rx := &s.rx
	rx.gotData = false
	rx.pass.activity |= progress.Heard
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

// PauseLocked ends a caller's poll after this frame, which it was waiting for.
// The next frames stay on the lane, where its next call can take them without a copy.
func (s *Session) PauseLocked() { s.rx.pass.paused = !s.rx.pass.library }

// Arm implements progress.Source.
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
		// Old arrivals would keep the driver's freed buffers from the collector.
		for i := 0; i < len(lane.arrivals) && lane.arrivals[i].Data != nil; i++ {
			lane.arrivals[i].Data = nil
		}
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
	if !s.tx.burst.tended && !s.gatheringLocked() {
		s.releaseBurstLocked()
	}
	for _, lane := range s.lanes {
		idle = idle && (!lane.full || lane.driver.WakeOnRoom())
	}
	return idle
}

// Disarm implements progress.Source, for the one lane that a poll always reads.
func (src *source) Disarm() {
	s := (*Session)(src)
	s.Lock()
	defer s.Unlock()
	if lane := s.rx.current; lane != nil && lane.armed && lane.disarmer != nil {
		lane.armed = false
		lane.disarmer.Disarm()
	}
}
