package rendezvous

import (
	"context"
	"sync"

	"github.com/wasmlane/wasmlane/internal/fault"
	"github.com/wasmlane/wasmlane/protocols/session"
	"github.com/wasmlane/wasmlane/protocols/wire"
	"github.com/wasmlane/wasmlane/sdk"
)

const (
	// pushBytes is how much one Push sends before the lanes are read again.
	pushBytes = 384 << 10
	// turnBytes is how much one transfer sends before the next gets a turn.
	turnBytes = 16 << 20
)

// A source is the sending side of a transfer.
type source struct {
	session.Op
	transfers *Transfers
	id        uint64
	op        sdk.Op
	data      Buffers
	wanted    spans
	queued    bool
	// copy says that the receiver cannot, or must not, read chunks where they lie.
	copy bool
	// whenDone, if set, takes the result in place of a waiting caller.
	whenDone func(error)
}

var sources = sync.Pool{New: func() any { return new(source) }}

// OfferLocked makes data available to the peer, which must then be sent the
// Descriptor. data is in use until whenDone is called, with the session locked.
func (t *Transfers) OfferLocked(op sdk.Op, data Buffers, whenDone func(error)) (Descriptor, error) {
	s, err := t.addLocked(op, data, whenDone)
	if err != nil {
		return Descriptor{}, err
	}
	return Descriptor{s.id, data.Len()}, nil
}

func (t *Transfers) addLocked(op sdk.Op, data Buffers, whenDone func(error)) (*source, error) {
	if t.ended != nil {
		return nil, fault.NotSent(t.ended)
	}
	if data.Len() > MaxSize {
		return nil, fault.NotSent(fault.TooLarge("a payload", data.Len(), MaxSize))
	}
	t.lastID++
	s := sources.Get().(*source)
	s.transfers, s.id, s.op, s.data, s.whenDone = t, t.lastID, op, data, whenDone
	s.Begin(t.session, s, "the peer to take a large payload")
	t.sources[s.id] = s
	t.session.CountPayloads(data.Len(), 1)
	return s, nil
}

// Send offers data in a frame whose body is its Descriptor, fields and then
// rest. data is in use until the Op is complete.
func (t *Transfers) Send(ctx context.Context, op sdk.Op, kind wire.Kind, arg uint64, fields, rest []byte, data Buffers) (*session.Op, error) {
	t.session.Lock()
	s, err := t.addLocked(op, data, nil)
	t.session.Unlock()
	if err != nil {
		return nil, err
	}
	var space [128]byte
	head := append(Descriptor{s.id, data.Len()}.Append(space[:0]), fields...)
	if err := t.session.Send(ctx, kind, arg, head, rest); err != nil {
		t.session.Lock()
		t.WithdrawLocked(s.id, err)
		t.session.Unlock()
		s.Recycle()
		return nil, err
	}
	return &s.Op, nil
}

// WithdrawLocked ends an offer that was never announced, unless it has ended already.
func (t *Transfers) WithdrawLocked(id uint64, cause error) {
	if s := t.sources[id]; s != nil {
		s.finishLocked(cause)
	}
}

// UnpinnedLocked has a new offer's chunks copied on every lane, so that ReplaceLocked may follow.
func (t *Transfers) UnpinnedLocked(id uint64) { t.sources[id].copy = true }

// ReplaceLocked has an offer that has not ended go on from a copy of its payload, and frees the old buffers.
func (t *Transfers) ReplaceLocked(id uint64, same Buffers) { t.sources[id].data = same }

// Cancel implements session.Owner.
func (s *source) Cancel(cause error) {
	t := s.transfers
	t.session.Lock()
	defer t.session.Unlock()
	t.AbortLocked(s.id, cause)
}

// AbortLocked ends an announced source, unless it has ended already.
func (t *Transfers) AbortLocked(id uint64, cause error) {
	if s := t.sources[id]; s != nil {
		t.session.ControlLocked(wire.Abort, id, nil, nil)
		s.finishLocked(fault.Unknown(cause))
	}
}

// Recycle implements session.Owner.
func (s *source) Recycle() {
	s.transfers, s.whenDone = nil, nil
	s.Clear()
	sources.Put(s)
}

func (s *source) finishLocked(err error) {
	t := s.transfers
	delete(t.sources, s.id)
	t.session.WithdrawChunksLocked(s.id)
	s.data, s.wanted, s.queued, s.copy = Buffers{}, s.wanted[:0], false, false
	if s.whenDone == nil {
		s.Complete(err)
	} else {
		s.whenDone(err)
		s.Recycle()
	}
	t.finished.Fire()
}

func (s *source) pulledLocked(wanted span) error {
	if !s.queued {
		s.queued = true
		s.transfers.ready.Push(s.id)
	}
	return s.wanted.add(wanted)
}

// Again implements session.Bulk.
func (t *Transfers) Again(id, offset uint64, length int) {
	if s := t.sources[id]; s != nil {
		// The chunk is on its way already, so it does not matter if there are too many pieces.
		_ = s.pulledLocked(span{int(offset), int(offset) + length})
	}
}

// Pending implements session.Bulk.
func (t *Transfers) Pending() bool { return t.ready.Len() > 0 }

// Crowded implements session.Bulk.
func (t *Transfers) Crowded() bool { return t.ready.Len() > 1 }

// Push implements session.Bulk.
func (t *Transfers) Push() bool {
	sent := 0
	for t.Pending() && sent < pushBytes {
		s := t.sources[t.ready.At(0)]
		if s == nil || len(s.wanted) == 0 || t.streak >= turnBytes {
			t.nextTurn(s)
			continue
		}
		next := s.wanted[0]
		n := t.session.PostChunkLocked(session.Chunk{
			Op: s.op, Size: s.data.Len(), Transfer: s.id, Offset: uint64(next.from), Data: s.data.At(next.from, next.to-next.from), Copy: s.copy,
		})
		if n == 0 {
			break
		}
		s.wanted.consume(n)
		if sent, t.streak = sent+n, t.streak+n; len(s.wanted) == 0 {
			t.nextTurn(s)
		}
	}
	return sent > 0
}

func (t *Transfers) nextTurn(s *source) {
	id := t.ready.Pop()
	t.streak = 0
	if s != nil {
		if s.queued = len(s.wanted) > 0; s.queued {
			t.ready.Push(id)
		}
	}
}

// Drain waits until the transfers offered so far for op, which may be OpAny, have ended one way or another.
func (t *Transfers) Drain(ctx context.Context, op sdk.Op) error {
	return session.Drain(ctx, t.session, "the peer to take earlier large payloads", &t.finished, t.sources,
		func(s *source) bool { return op == sdk.OpAny || s.op == op })
}

// Interrupted reports whether the session ended while a payload was on its way.
func (t *Transfers) Interrupted() bool {
	t.session.Lock()
	defer t.session.Unlock()
	return t.interrupted
}
