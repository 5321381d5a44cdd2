package session

import (
	"context"
	"sync/atomic"

	"github.com/wasmlane/wasmlane/internal/fault"
	"github.com/wasmlane/wasmlane/internal/progress"
	"github.com/wasmlane/wasmlane/protocols/wire"
)

// flushes follows the peer's answers to Flush frames, which are numbered in order.
type flushes struct {
	answered atomic.Uint64
	answer   progress.Signal
}

// Flush waits until the peer has accepted every frame sent or enqueued so far.
func (s *Session) Flush(ctx context.Context) error {
	err := s.flush(ctx)
	if err == nil || !s.Undelivered() {
		return nil
	}
	return fault.Unknown(err)
}

func (s *Session) flush(ctx context.Context) error {
	tx := &s.tx
	tx.mu.Lock()
	for class := range tx.credit {
		credit := &tx.credit[class]
		for mark := credit.queued; credit.dequeued < mark; {
			ticket := tx.room.Ticket()
			tx.mu.Unlock()
			if err := s.waitWhileOpen(ctx, "credit for queued replies", ticket); err != nil {
				return err
			}
			tx.mu.Lock()
		}
	}
	number, covered := uint64(0), tx.dataEnd
	if tx.dataEnd > tx.flushedTo || tx.acked != tx.next && tx.ordered != nil {
		number = s.askFlushLocked()
	}
	tx.mu.Unlock()
	for {
		ticket := s.flushes.answer.Ticket()
		if s.flushes.answered.Load() >= number {
			break
		}
		if err := s.waitWhileOpen(ctx, "the peer to confirm a flush", ticket); err != nil {
			return err
		}
	}
	tx.mu.Lock()
	tx.acked, tx.flushedTo = max(tx.acked, covered), max(tx.flushedTo, covered)
	tx.mu.Unlock()
	return nil
}

// askFlushLocked sends a Flush, also while the session is closing, and returns its number.
func (s *Session) askFlushLocked() uint64 {
	tx := &s.tx
	tx.flushes++
	credit := &tx.credit[wire.Requests]
	credit.queue.Push(tx.compose(wire.Header{Kind: wire.Flush, Arg: tx.flushes}, nil), nil)
	credit.queued++
	s.dequeueLocked(credit, false)
	return tx.flushes
}

func (s *Session) waitWhileOpen(ctx context.Context, what string, ticket progress.Ticket) error {
	if err := s.Err(); err != nil {
		return err
	}
	return s.Wait(ctx, what, ticket)
}

func (s *Session) onFlushedLocked(number uint64) {
	s.flushes.answered.Store(max(number, s.flushes.answered.Load()))
	s.flushes.answer.Fire()
}

// Undelivered reports whether the peer has yet to confirm some of the users' data.
func (s *Session) Undelivered() bool {
	s.tx.mu.Lock()
	defer s.tx.mu.Unlock()
	return s.tx.acked < s.tx.dataEnd || s.tx.credit[wire.Messages].dequeued < s.tx.credit[wire.Messages].queued
}
