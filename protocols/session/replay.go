package session

import (
	"github.com/wasmlane/wasmlane/hostfabric"
	"github.com/wasmlane/wasmlane/internal/fault"
	"github.com/wasmlane/wasmlane/protocols/internal/fifo"
	"github.com/wasmlane/wasmlane/protocols/wire"
)

// pumpLocked sends what has had to wait, and reports whether any sequenced frame left.
func (s *Session) pumpLocked(keepHolding bool) bool {
	tx := &s.tx
	for _, lane := range s.lanes {
		if lane.full {
			lane.full = false
			s.flushLaneLocked(lane)
		}
		s.postProbesLocked(lane)
	}
	moved := false
	tx.stuck, tx.burst.pushing = false, false
	if lane := tx.ordered; lane != nil {
		if tx.statusDue {
			tx.statusDue = !s.postLocked(lane, tx.status[:], nil)
		}
		moved = s.postUnsentLocked(lane)
		if tx.stalled && tx.unsent.Empty() {
			tx.stalled = false
			tx.room.Fire()
		}
	}
	if !keepHolding && !s.gatheringLocked() {
		s.releaseBurstLocked()
	}
	work := tx.burst.holding
	for _, lane := range s.lanes {
		work = work || lane.full
	}
	tx.work.Store(work)
	return moved
}

func (s *Session) flushLaneLocked(lane *Lane) {
	if _, err := lane.driver.Post(nil, false); err != nil {
		s.postFailedLocked(lane, err)
	}
}

func (s *Session) postUnsentLocked(lane *Lane) (moved bool) {
	tx := &s.tx
	for !tx.unsent.Empty() {
		batch, bytes := tx.frames[:0], 0
		for frame := range tx.unsent.All {
			batch, bytes = append(batch, hostfabric.Frame{Head: frame}), bytes+len(frame)+4
			if len(batch) == cap(batch) {
				break
			}
		}
		raceSent()
		n, err := lane.driver.Post(batch, bytes < tx.unsent.Size())
		clear(batch)
		for range n {
			frame := tx.unsent.Front()
			lane.sent += uint64(len(frame))
			if lane.retainer == nil {
				tx.sent.Push(frame, nil)
			}
			tx.unsent.Pop()
			moved = true
		}
		if err != nil {
			s.postFailedLocked(lane, err)
			break
		}
	}
	return moved
}

// switchLocked makes lane, which may be nil, the ordered lane, and queues for it
// every frame that the peer may lack.
func (s *Session) switchLocked(lane *Lane) {
	tx := &s.tx
	if lane == tx.ordered {
		return
	}
	s.releaseBurstLocked()
	tx.unsent.Prepend(&tx.sent)
	if old := tx.ordered; old != nil && old.retainer != nil {
		s.salvageLocked(old.retainer)
	}
	// The last Status may be stuck on the old lane.
	tx.ordered, tx.stalled, tx.statusDue = lane, true, tx.status[0] != 0
	if lane != nil {
		if tx.lastOrdered != "" && tx.lastOrdered != lane.name {
			tx.laneChanges++
		}
		tx.lastOrdered = lane.name
		s.pumpLocked(false)
	}
}

// salvageLocked copies back the frames that exist only in a lane's own memory.
// After earlier switches the lane may hold some of them twice.
func (s *Session) salvageLocked(lane hostfabric.Retainer) {
	tx := &s.tx
	from, to := tx.acked, tx.next
	if !tx.unsent.Empty() {
		to = wire.ParseHeader(tx.unsent.Front()).Position
	}
	var salvaged fifo.Frames
	lane.Unread(func(frame []byte) {
		if len(frame) < wire.HeaderSize || len(frame) > hostfabric.MaxFrame {
			return
		}
		if h := wire.ParseHeader(frame); h.Kind >= wire.FirstSequenced && from <= h.Position && h.Position < to {
			salvaged.Push(frame, nil)
			from = h.Position + 1
		}
	})
	tx.unsent.Prepend(&salvaged)
}

// onStatusLocked takes the peer's acknowledgement and credit.
func (s *Session) onStatusLocked(acked uint64, limits []byte) error {
	tx := &s.tx
	tx.mu.Lock()
	defer tx.mu.Unlock()
	if acked > tx.next {
		return fault.Violation("the peer acknowledged frames that were never sent")
	}
	tx.acked = max(tx.acked, acked)
	for _, log := range [...]*fifo.Frames{&tx.sent, &tx.unsent} {
		for !log.Empty() && wire.ParseHeader(log.Front()).Position < acked {
			log.Pop()
		}
	}
	fields := wire.Reader{Rest: limits}
	for class := range tx.credit {
		credit := &tx.credit[class]
		credit.limit = max(credit.limit, fields.Word())
		s.dequeueLocked(credit, true)
	}
	tx.room.Fire()
	if tx.stalled {
		tx.work.Store(true)
	}
	return nil
}

func (s *Session) dequeueLocked(credit *allowance, pumpFollows bool) {
	for !credit.queue.Empty() {
		frame := credit.queue.Front()
		h, body := wire.ParseHeader(frame), frame[wire.HeaderSize:]
		if credit.spent+h.Kind.Cost(len(body)) > credit.limit {
			return
		}
		credit.spent += h.Kind.Cost(len(body))
		s.commitLocked(h.Kind, h.Arg, nil, body, pumpFollows)
		credit.queue.Pop()
		credit.dequeued++
	}
}
