package session

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/wasmlane/wasmlane/internal/cpu"
	"github.com/wasmlane/wasmlane/protocols/wire"
)

// On a lane where each write is a system call, a lone message leaves at once and
// a burst is gathered. The tail leaves when the sender waits for anything, or
// when a helper goroutine sees that it has stopped.
const (
	// A burst is more than burstRun sends, each within burstGap of the last, with no answer between.
	burstRun = 2
	burstGap = 3 * time.Microsecond
	// holdLimit is about how long a message waits for others while a burst goes on.
	holdLimit = 100 * time.Microsecond
	// A send of more than ampleWrite gains less from company than the helper costs.
	ampleWrite = 128 << 10
)

type burst struct {
	run       int
	lastWrite time.Duration
	// holding says that the ordered lane may hold frames back.
	holding bool
	// pushing says that chunks are about to be written, which an offer can join.
	pushing bool
	// tended says that tendBurst is running.
	tended bool
	tend   func()
	// gathering says that frames are held, until gatherUntil, for others that are known to be coming.
	gathering   atomic.Bool
	gatherUntil time.Duration
}

func (b *burst) end() {
	if b.holding = false; b.gathering.Load() {
		b.gathering.Store(false)
	}
}

func (b *burst) posted() {
	if !b.holding {
		b.lastWrite = cpu.Now()
	}
}

// holdLocked decides whether the next frame may wait for others.
func (s *Session) holdLocked(trait *wire.Trait, pumpFollows bool) bool {
	b := &s.tx.burst
	if trait.Answer {
		b.run = 0 // A send that follows an answer closely is the next turn of a conversation.
	}
	switch {
	case pumpFollows, b.pushing && trait.Data && trait.Payloads == 0, trait.Trip && s.gatherLocked():
	case !trait.Data || !s.inBurstLocked():
		b.end()
		return false
	}
	b.holding = true
	s.tx.work.Store(true)
	return true
}

// inBurstLocked counts a send, and reports whether it is part of a burst, whose tail tendBurst will write.
func (s *Session) inBurstLocked() bool {
	b := &s.tx.burst
	if b.holding && b.tended {
		return true
	}
	if b.run++; s.heard.Load() || cpu.Now()-b.lastWrite > burstGap {
		b.run = 1
	}
	if b.run > burstRun && !b.tended {
		if b.tend == nil {
			b.tend = s.tendBurst
		}
		b.tended = true
		// It runs on this P the moment that the sender blocks, or soon on another.
		go b.tend()
	}
	return b.run > burstRun
}

// releaseBurstLocked writes what the ordered lane holds back.
func (s *Session) releaseBurstLocked() {
	tx := &s.tx
	if tx.burst.holding {
		tx.burst.end()
		s.flushLaneLocked(tx.ordered)
		tx.burst.posted()
	}
}

func (s *Session) tendBurst() {
	tx := &s.tx
	for {
		tx.mu.Lock()
		before := tx.next
		s.releaseBurstLocked()
		tx.mu.Unlock()
		cpu.Spin(burstGap)
		tx.mu.Lock()
		over := tx.next == before
		tx.burst.tended = !over
		tx.mu.Unlock()
		if over {
			return
		}
		cpu.Nap(holdLimit)
	}
}

// SendTogether cuts body into frames of frameSize, and sends those for which there is credit and
// room, as one send. It returns their bytes, and none on a lane where that saves no writes.
func (s *Session) SendTogether(kind wire.Kind, arg uint64, body []byte, frameSize int) (sent int) {
	if s.Sharing() != nil {
		return 0
	}
	tx, inBurst := &s.tx, false
	credit := &tx.credit[wire.Traits[kind].Class]
	tx.mu.Lock()
	defer tx.mu.Unlock()
	for frame := range slices.Chunk(body, frameSize) {
		cost := kind.Cost(len(frame))
		if !s.admitsLocked(credit, cost) || !tx.ordered.info.Coalesce {
			break
		}
		if len(body) > ampleWrite {
			tx.burst.run = 0
		} else if sent == 0 {
			inBurst = s.inBurstLocked()
		}
		credit.spent += cost
		sent += len(frame)
		s.commitLocked(kind, arg, nil, frame, true)
	}
	if !inBurst {
		s.releaseBurstLocked()
	}
	return sent
}
