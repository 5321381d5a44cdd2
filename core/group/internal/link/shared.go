package link

import (
	"errors"
	"io"
	"net"
	"sync/atomic"

	"github.com/wasmlane/wasmlane/internal/cpu"
)

// shared is a ring of slots each way.
type shared struct {
	conn         net.Conn
	memory       io.Closer
	mine, theirs *side
	out, in      *[depth][PieceSize]byte
	manner       *Manner
	sent, taken  uint32 // taken is how many of those the peer is known to have received
	received     uint32
	fence        atomic.Uint32
	bell         [1]byte
}

func newShared(conn net.Conn, memory io.Closer, region []byte, me int, manner *Manner) *shared {
	l := layoutOf(region)
	return &shared{
		conn: conn, memory: memory, manner: manner,
		mine: &l.sides[me], theirs: &l.sides[1-me], out: &l.buffers[me], in: &l.buffers[1-me],
	}
}

func (*shared) Shared() bool { return true }

func (s *shared) Close() error { return errors.Join(s.conn.Close(), s.memory.Close()) }

func (s *shared) Send(p *Piece) error {
	if s.sent-s.taken >= depth && !s.happened(room) {
		if err := s.await(room); err != nil {
			return err
		}
	}
	slot := &s.mine.slots[s.sent%depth]
	if len(p.Data) <= inlineSize {
		copy(slot.inline[:], p.Data)
	} else {
		copy(s.out[s.sent%depth][:], p.Data)
	}
	slot.signature = p.Signature
	s.sent++
	cpu.Publish(&slot.mark, uint64(s.sent)<<32|uint64(s.received), &s.fence)
	s.wake(arrival)
	return nil
}

func (s *shared) Receive(p *Piece) error {
	if !s.happened(arrival) {
		if err := s.await(arrival); err != nil {
			return err
		}
	}
	slot := &s.theirs.slots[s.received%depth]
	if theirs := slot.signature; theirs != p.Signature {
		return &Mismatch{theirs}
	}
	data := s.in[s.received%depth][:len(p.Data)]
	if len(data) <= inlineSize {
		data = slot.inline[:len(data)]
	}
	if p.Reduce == nil {
		copy(p.Data, data)
	} else {
		p.Reduce(p.Data, p.With, data)
	}
	s.received++
	s.mine.received.Store(s.received)
	s.wake(room)
	return nil
}

// An event is what a rank can wait for.
type event = uint32

const (
	arrival event = iota + 1
	room
)

func (s *shared) happened(e event) bool {
	if e == room {
		s.taken = s.theirs.received.Load()
		return s.sent-s.taken < depth
	}
	mark := s.theirs.slots[s.received%depth].mark.Load()
	if uint32(mark>>32) != s.received+1 {
		return false
	}
	// In an exchange this spares the sender a look at the peer's count, and so a cache miss.
	if taken := uint32(mark); s.sent-taken < s.sent-s.taken {
		s.taken = taken
	}
	return true
}
