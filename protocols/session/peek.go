package session

import (
	"github.com/wasmlane/wasmlane/hostfabric"
	"github.com/wasmlane/wasmlane/internal/cpu"
	"github.com/wasmlane/wasmlane/protocols/wire"
)

const (
	// PeekLocked fetches up to peekTries times, and declines once in peekRun calls.
	peekTries = 4
	peekRun   = 256
)

// PeekLocked shows the next sequenced frame, if it is of this kind and comes within a
// moment. It is a short cut past Poll and Receive, for a caller who holds the lease and
// expects that frame. The frame stays where it is unless TakeLocked follows, before Unlock.
func (s *Session) PeekLocked(kind wire.Kind) (arg uint64, body []byte, ok bool) {
	rx, lane := &s.rx, s.rx.current
	// Now and then the caller must poll in full, for the other lanes' sake.
	if rx.peeks++; lane == nil || rx.peeks%peekRun == 0 || s.tx.work.Load() || s.bulk.Pending() || !s.task.Leased() {
		return 0, nil, false
	}
	for lane.next < lane.count || s.fetchSoonLocked(lane) {
		arrival := &lane.arrivals[lane.next]
		if len(arrival.Data) < wire.HeaderSize || len(arrival.Data) > hostfabric.MaxFrame || arrival.Rest != 0 {
			break
		}
		h := wire.ParseHeader(arrival.Data)
		if h.Kind == kind && h.Position == rx.accepted {
			return h.Arg, arrival.Data[wire.HeaderSize:], true
		}
		if h.Kind != wire.Status {
			break
		}
		lane.next++
		if err := s.onUnsequencedLocked(lane, h, arrival.Data[wire.HeaderSize:]); err != nil {
			s.violatedLocked(lane, err)
			break
		}
	}
	return 0, nil, false
}

func (s *Session) fetchSoonLocked(lane *Lane) bool {
	s.rx.pass.alone = true
	// To give up now would cost the caller more than the rest does.
	for ; lane.resting > 0; lane.resting-- {
		cpu.Pause()
	}
	for tries := 0; tries < peekTries && !lane.closed; tries++ {
		if s.fetchLocked(lane) {
			return true
		}
	}
	if s.rx.farewell != nil {
		s.task.Summon()
	}
	return false
}

// TakeLocked accepts the frame that PeekLocked has shown, and releases its credit. The
// caller is done with the body. If it returns false, the session has ended.
func (s *Session) TakeLocked(kind wire.Kind, bodyLength int) bool {
	lane, trait := s.rx.current, &wire.Traits[kind]
	lane.next++
	s.rx.accepted++
	if !s.countLocked(lane, trait, 1, bodyLength) {
		if err := s.reviewLocked(trait.Class); err != nil {
			s.violatedLocked(lane, err)
			return false
		}
	}
	if trait.Class != wire.Control {
		s.ReleaseLocked(kind, bodyLength)
	}
	if lane.retainer == nil {
		s.acknowledgeLocked(lane)
	}
	s.endTurnLocked()
	s.task.Polled(s.rx.pass.activity)
	return true
}
