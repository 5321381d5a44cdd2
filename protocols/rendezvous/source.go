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
	pushBytes = 128 << 10
	// turnBytes is how much one transfer sends before the next gets a turn.
	turnBytes = 16 << 20
)

// A Source is the sending side of a transfer.
type Source struct {
	session.Op
	transfers *Transfers
	id        uint64
	op        sdk.Op
	data      Buffers
	wanted    spans
	queued    bool
	// whenDone, if set, takes the result in place of a waiting caller.
	whenDone func(error)
}

var sources = sync.Pool{New: func() any { return new(Source) }}

// OfferLocked makes data available to the peer, once it is sent the source's
// Descriptor. data is in use until the source's Op is complete or, if whenDone
// is not nil, until that is called, with the session locked.
func (t *Transfers) OfferLocked(op sdk.Op, data Buffers, whenDone func(error)) (*Source, error) {
	if t.ended != nil {
		return nil, fault.NotSent(t.ended)
	}
	if data.Len() > MaxSize {
		return nil, fault.NotSent(fault.TooLarge("a payload", data.Len(), MaxSize))
	}
	t.lastID++
	s := sources.Get().(*Source)
	s.transfers, s.id, s.op, s.data, s.whenDone = t, t.lastID, op, data, whenDone
	s.Begin(t.session, s, "the peer to take a large payload")
	t.sources[s.id] = s
	t.session.CountPayloads(data.Len(), 1)
	return s, nil
}

// Send offers data in a frame whose body is its Descriptor and then rest.
func (t *Transfers) Send(ctx context.Context, op sdk.Op, kind wire.Kind, arg uint64, rest []byte, data Buffers) (*session.Op, error) {
	t.session.Lock()
	s, err := t.OfferLocked(op, data, nil)
	t.session.Unlock()
	if err != nil {
		return nil, err
	}
	var head [DescriptorSize]byte
	if err := t.session.Send(ctx, kind, arg, Descriptor{s.id, data.Len()}.Append(head[:0]), rest); err != nil {
		t.session.Lock()
		s.WithdrawLocked(err)
		t.session.Unlock()
		s.Recycle()
		return nil, err
	}
	return &s.Op, nil
}

// DescriptorLocked returns what announces the source.
func (s *Source) DescriptorLocked() Descriptor { return Descriptor{s.id, s.data.Len()} }

// WithdrawLocked ends a source that was never announced.
func (s *Source) WithdrawLocked(cause error) {
	if s.transfers.sources[s.id] == s {
		s.finishLocked(cause)
	}
}

// Cancel implements session.Owner.
func (s *Source) Cancel(cause error) {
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
func (s *Source) Recycle() {
	s.transfers, s.whenDone = nil, nil
	s.Clear()
	sources.Put(s)
}

func (s *Source) finishLocked(err error) {
	t := s.transfers
	delete(t.sources, s.id)
	s.data, s.wanted, s.queued = Buffers{}, s.wanted[:0], false
	if s.whenDone == nil {
		s.Complete(err)
	} else {
		s.whenDone(err)
		s.Recycle()
	}
	t.finished.Fire()
}

func (s *Source) pulledLocked(wanted span) error {
	if !s.queued {
		s.queued, s.transfers.stuck = true, false
		s.transfers.ready.Push(s.id)
	}
	return s.wanted.add(wanted)
}

// Pending implements session.Bulk.
func (t *Transfers) Pending() bool { return t.ready.Len() > 0 }

// Stuck implements session.Bulk.
func (t *Transfers) Stuck() bool { return t.stuck }

// Push implements session.Bulk.
func (t *Transfers) Push() bool {
	sent := 0
	for t.stuck = false; t.Pending() && sent < pushBytes; {
		s := t.sources[t.ready.At(0)]
		if s == nil || len(s.wanted) == 0 || t.streak >= turnBytes {
			t.nextTurn(s)
			continue
		}
		next := s.wanted[0]
		n := t.session.PostChunkLocked(s.op, s.data.Len(), s.id, uint64(next.from), s.data.At(next.from, next.to-next.from))
		if n == 0 {
			t.stuck = true
			break
		}
		s.wanted.consume(n)
		sent, t.streak = sent+n, t.streak+n
	}
	return sent > 0
}

func (t *Transfers) nextTurn(s *Source) {
	id := t.ready.Pop()
	t.streak = 0
	if s != nil {
		if s.queued = len(s.wanted) > 0; s.queued {
			t.ready.Push(id)
		}
	}
}

// Drain waits until every transfer offered so far has ended, one way or another.
func (t *Transfers) Drain(ctx context.Context) error {
	t.session.Lock()
	defer t.session.Unlock()
	earlier := make([]uint64, 0, len(t.sources))
	for id := range t.sources {
		earlier = append(earlier, id)
	}
	for _, id := range earlier {
		for t.sources[id] != nil {
			ticket := t.finished.Ticket()
			t.session.Unlock()
			err := t.session.Wait(ctx, "the peer to take earlier large payloads", ticket)
			t.session.Lock()
			if err != nil {
				return fault.Unknown(err)
			}
		}
	}
	return nil
}

// Interrupted reports whether the session ended while a payload was on its way.
func (t *Transfers) Interrupted() bool {
	t.session.Lock()
	defer t.session.Unlock()
	return t.interrupted
}
