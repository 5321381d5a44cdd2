package link

import (
	"errors"
	"io"
	"sync/atomic"

	"github.com/wasmlane/wasmlane/core"
	"github.com/wasmlane/wasmlane/core/internal/sharing"
	"github.com/wasmlane/wasmlane/internal/cpu"
)

// Shared is a link through memory: a ring of slots and one of buffers, each way.
type Shared struct {
	conn         core.Stream
	memory       io.Closer
	manner       *Manner
	mine, theirs *side
	// out and in are indexed by a piece's number. Trades swap their entries.
	out, in [Depth]*buffer
	// taken counts the sent pieces that the peer is known to have received.
	sent, taken, received uint32
	// uncounted is the bytes sent that the endpoint's lane has not been credited with.
	uncounted int
	fence     atomic.Uint32
	bell      [1]byte
}

func newShared(conn core.Stream, memory io.Closer, region []byte, me int, manner *Manner) *Shared {
	l := layoutOf(region)
	s := &Shared{conn: conn, memory: memory, manner: manner, mine: &l.sides[me], theirs: &l.sides[1-me]}
	for i := range Depth {
		s.out[i], s.in[i] = &l.buffers[me][i], &l.buffers[1-me][i]
	}
	return s
}

// Close implements Link.
func (s *Shared) Close() error { return errors.Join(s.conn.Close(), s.memory.Close()) }

// Send implements Link.
func (s *Shared) Send(p *Piece) error {
	if s.sent-s.taken >= Depth && !s.happened(room) {
		if err := s.await(room); err != nil {
			return err
		}
	}
	copy(s.outgoing(len(p.Data)), p.Data)
	s.announce(p.Signature, len(p.Data))
	return nil
}

// outgoing returns where the next piece goes.
func (s *Shared) outgoing(length int) []byte {
	if length <= inlineSize {
		return s.mine.slots[s.sent%slots].inline[:length]
	}
	return s.out[s.sent%Depth][:length]
}

// countEvery is how many bytes are credited to the lane at once.
const countEvery = 16 << 10

func (s *Shared) announce(signature Signature, length int) {
	slot := &s.mine.slots[s.sent%slots]
	slot.signature = signature
	s.sent++
	cpu.Publish(&slot.mark, uint64(s.sent)<<32|uint64(s.received), &s.fence)
	s.wake(arrival)
	if s.uncounted += signatureSize + length; s.uncounted >= countEvery {
		sharing.Of(s.conn).CountInPlace(s.uncounted)
		s.uncounted = 0
	}
}

// Receive implements Link.
func (s *Shared) Receive(p *Piece) error {
	data, err := s.incoming(p)
	if err == nil {
		p.land(0, data)
		s.release()
	}
	return err
}

// incoming waits for the next piece, and returns its bytes where they lie.
func (s *Shared) incoming(p *Piece) ([]byte, error) {
	if !s.happened(arrival) {
		if err := s.await(arrival); err != nil {
			return nil, err
		}
	}
	slot := &s.theirs.slots[s.received%slots]
	if theirs := slot.signature; theirs != p.Signature {
		return nil, &Mismatch{theirs}
	}
	if len(p.Data) <= inlineSize {
		return slot.inline[:len(p.Data)], nil
	}
	return s.in[s.received%Depth][:len(p.Data)], nil
}

func (s *Shared) release() {
	s.received++
	s.mine.received.Store(s.received)
	s.wake(room)
}

// tradeStep is short enough that a cache line is rewritten just after it has been fetched, and long enough to pay for its calls.
const tradeStep = 4 << 10

// Trade is Receive for two ranks that send each other equally many pieces. Each
// first sends up to Depth of them, and then trades for each of the peer's. ahead
// is how many it has sent beyond those traded for. Unless next is nil, it is sent.
//
// next overwrites the piece that is received, so the two ranks swap buffers. A cache
// line then changes cores once for each use, where in a ring it goes there and back.
func (s *Shared) Trade(p *Piece, ahead int, next []byte) error {
	data, err := s.incoming(p)
	if err != nil {
		return err
	}
	mine, theirs := &s.out[(s.sent-uint32(ahead))%Depth], &s.in[s.received%Depth]
	*mine, *theirs = *theirs, *mine
	if next == nil {
		p.land(0, data)
		s.release()
		return nil
	}
	place, at := s.outgoing(len(next)), 0
	for ; at+tradeStep <= min(len(data), len(next)); at += tradeStep {
		p.land(at, data[at:at+tradeStep])
		copy(place[at:at+tradeStep], next[at:])
	}
	p.land(at, data[at:])
	copy(place[at:], next[at:])
	s.release()
	s.announce(p.Signature, len(next))
	return nil
}

// An event is what a rank can wait for.
type event = uint32

const (
	arrival event = iota + 1
	room
)

func (s *Shared) happened(e event) bool {
	if e == room {
		s.taken = s.theirs.received.Load()
		return s.sent-s.taken < Depth
	}
	mark := s.theirs.slots[s.received%slots].mark.Load()
	if uint32(mark>>32) != s.received+1 {
		return false
	}
	// In an exchange this spares the sender a look at the peer's count, and so a cache miss.
	if taken := uint32(mark); s.sent-taken < s.sent-s.taken {
		s.taken = taken
	}
	return true
}

// Room implements Link. In memory nothing is gained by sending several pieces at once.
func (*Shared) Room() int { return 0 }
