package session

import (
	"slices"

	"github.com/wasmlane/wasmlane/hostfabric"
	"github.com/wasmlane/wasmlane/internal/progress"
	"github.com/wasmlane/wasmlane/protocols/internal/fifo"
	"github.com/wasmlane/wasmlane/protocols/wire"
	"github.com/wasmlane/wasmlane/sdk"
)

// An Initiator has asked for a move.
type Initiator interface {
	// MovedLocked says how it ended. If the lane failed, any part of it may have
	// happened, and none will once the peer takes a frame that is sent from here on.
	MovedLocked(done bool)
}

// A move is one that a lane's card has been given: for an Initiator, or else to read
// part of a pinned chunk. One without a number marks the end of such a chunk.
type move struct {
	pin
	by Initiator
	// number is the mover's for it.
	number           uint64
	transfer, offset uint64
	length           int
	write            bool
	// wanted is cleared by a recall.
	wanted bool
}

// MayMove reports whether the plan has a lane with a mover.
func (s *Session) MayMove() bool { return s.plan.Load().moves }

// MoverLocked returns the lane whose turn it is to carry a payload whole, if
// each lane that the plan gives it could do so in one move.
func (s *Session) MoverLocked(op sdk.Op, size int) (chosen *Lane) {
	fits := func(lane *Lane) bool { return lane != nil && lane.mover != nil && size <= lane.info.Chunk }
	s.tx.mu.Lock()
	defer s.tx.mu.Unlock()
	rule := s.plan.Load().match(op, size)
	switch {
	case s.tx.refusal != nil:
	case rule == nil || rule.liveLanes() == 0:
		if fits(s.tx.ordered) {
			chosen = s.tx.ordered
		}
	case !slices.ContainsFunc(rule.shares, func(part share) bool { return !part.lane.closed && !fits(part.lane) }):
		chosen = rule.nextMover(size)
	}
	return chosen
}

// nextMover gives each lane a chunk's worth of moves in a row, which it can post together.
func (r *rule) nextMover(size int) *Lane {
	if r.runLeft < size || r.mover == nil || r.mover.closed {
		r.stripe(func(lane *Lane) int {
			if lane.closed {
				return 0
			}
			r.mover, r.runLeft = lane, lane.info.Chunk
			return r.runLeft
		})
	}
	r.runLeft -= size
	return r.mover
}

// ID is the lane's number, which is the same on both sides.
func (l *Lane) ID() uint64 { return l.id }

// PinnerLocked returns what pins memory for the peer's moves on a lane, or nil.
func (s *Session) PinnerLocked(laneID uint64) hostfabric.Pinner {
	if i := slices.IndexFunc(s.lanes, func(lane *Lane) bool { return lane.id == laneID && lane.mover != nil }); i >= 0 {
		return s.lanes[i].mover.Pinner()
	}
	return nil
}

// MoveLocked has the card write local to remote, or read it from there. If it
// returns true, by hears of the end, unless the session ends or it calls RecallLocked.
func (l *Lane) MoveLocked(by Initiator, local []byte, remote hostfabric.Place, write bool) bool {
	return l.startLocked(move{by: by}, local, remote, write)
}

func (l *Lane) startLocked(m move, local []byte, remote hostfabric.Place, write bool) bool {
	access := hostfabric.LocalWrite
	if write {
		access = 0
	}
	config := &l.session.config
	place, covered := config.Cover(l.mover.Pinner(), local, access, config.Engine.Go)
	if !covered {
		if m.pinned = l.pin(local, access); m.pinned == nil {
			return false
		}
		place = m.pinned.Local()
	}
	l.started++
	m.number, m.length, m.write, m.wanted = l.started, len(local), write, true
	l.moves.Push(m)
	l.mover.Start(hostfabric.Move{Local: place, Remote: remote, Length: len(local), Write: write})
	l.armed = false
	return true
}

// RecallLocked returns when the card no longer touches the memory of by's move.
func (l *Lane) RecallLocked(by Initiator) { l.recallLocked(func(m *move) bool { return m.by == by }) }

func (l *Lane) recallLocked(pick func(*move) bool) {
	// The latest go first, or they would begin during the wait for the earliest.
	failed := false
	for i := l.moves.Len() - 1; i >= 0; i-- {
		if m := l.moves.Ref(i); m.wanted && pick(m) {
			failed = l.mover.Recall(m.number) || failed
			m.unpin()
			m.wanted, m.by = false, nil
		}
	}
	if failed {
		// A write that is still on its way must not land after the caller's next.
		l.session.ControlLocked(wire.LaneDown, l.id, nil, nil)
	}
}

// reapLocked finishes the moves that have ended.
func (s *Session) reapLocked(lane *Lane) error {
	for lane.moves.Len() > 0 && lane.moves.At(0).number <= lane.mover.Moved() {
		m := lane.moves.Pop()
		s.rx.pass.activity |= progress.Traffic
		if m.number == 0 {
			lane.unreadChunks--
			s.stripeLandedLocked(lane)
			continue
		}
		m.unpin()
		lane.spoke, lane.patience = true, sideLanePolls
		if m.write {
			lane.inPlace.Add(uint64(m.length))
		} else {
			lane.received, lane.acked = lane.received+uint64(m.length), lane.acked+uint64(m.length)
		}
		switch {
		case !m.wanted:
		case m.by != nil:
			m.by.MovedLocked(true)
		default:
			if err := s.bulk.Landed(m.transfer, m.offset, m.length); err != nil {
				return err
			}
		}
	}
	return nil
}

// unpinAll follows the driver's Close. It returns those whose moves were cut short.
func (l *Lane) unpinAll() (orphans []Initiator) {
	for l.rail.out.Len() > 0 {
		l.rail.out.Pop().unpin()
	}
	for l.moves.Len() > 0 {
		m := l.moves.Pop()
		if m.unpin(); m.by != nil {
			orphans = append(orphans, m.by)
		}
	}
	l.moves = fifo.Queue[move]{}
	return orphans
}
