package session

import (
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
	case !trait.Data:
		b.end()
		return false
	case b.holding && b.tended:
		return true
	default:
		if b.run++; s.heard.Load() || cpu.Now()-b.lastWrite > burstGap {
			b.run = 1
		}
		if b.run <= burstRun {
			b.end()
			return false
		}
		if !b.tended {
			if b.tend == nil {
				b.tend = s.tendBurst
			}
			b.tended = true
			// It runs on this P the moment that the sender blocks, or soon on another.
			go b.tend()
		}
	}
	b.holding = true
	s.tx.work.Store(true)
	return true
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
