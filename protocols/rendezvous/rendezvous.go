// Package rendezvous moves a payload of any size from the sender's buffer to a
// place that the receiver chooses, on whichever lanes the plan names.
//
// Another protocol announces the payload with a Descriptor. The receiver sends
// Pull when it has a place, the sender streams chunks, and Done ends it. Chunks
// are not replayed: after a lane failure the receiver pulls what it lacks. A
// lane either copies a chunk before Post returns, or its card reads it and can be
// stopped. So either side can cancel without the other's help.
//
// All state is guarded by the session's lock.
package rendezvous

import (
	"fmt"

	"github.com/wasmlane/wasmlane/internal/fault"
	"github.com/wasmlane/wasmlane/internal/progress"
	"github.com/wasmlane/wasmlane/protocols/internal/fifo"
	"github.com/wasmlane/wasmlane/protocols/session"
	"github.com/wasmlane/wasmlane/protocols/wire"
)

// MaxSize is the largest payload: 64 TiB.
const MaxSize = 1 << 46

// Transfers is one session's rendezvous protocol.
type Transfers struct {
	session *session.Session
	ended   error
	// interrupted says that sources were in flight at the end.
	interrupted bool

	lastID  uint64
	sources map[uint64]*source
	// ready lists the sources that have been pulled, by id, since any may end before its turn.
	ready fifo.Queue[uint64]
	// streak is how much the first of them has sent in its turn.
	streak   int
	finished progress.Signal

	sinks map[uint64]*Sink
}

// New adds the protocol to s.
func New(s *session.Session) *Transfers {
	t := &Transfers{session: s, sources: map[uint64]*source{}, sinks: map[uint64]*Sink{}}
	s.Register(t, wire.Pull, wire.Done, wire.Abort)
	s.SetBulk(t)
	return t
}

// A Descriptor announces a payload.
type Descriptor struct {
	ID   uint64
	Size int
}

// Append encodes the descriptor.
func (d Descriptor) Append(body []byte) []byte { return wire.AppendWords(body, d.ID, uint64(d.Size)) }

// DescriptorSize is the length of an encoded Descriptor.
const DescriptorSize = 16

// ReadDescriptor decodes one.
func ReadDescriptor(fields *wire.Reader) (Descriptor, error) {
	id, size := fields.Word(), fields.Word()
	if fields.Short || size > MaxSize {
		return Descriptor{}, fault.Violation("a malformed descriptor")
	}
	return Descriptor{ID: id, Size: int(size)}, nil
}

// Receive implements session.Protocol. Frames about a transfer that has ended crossed with its end.
func (t *Transfers) Receive(kind wire.Kind, id uint64, body []byte) error {
	if kind == wire.Abort {
		if sink := t.sinks[id]; sink != nil {
			sink.finishLocked(fault.ErrCancelledByPeer)
		}
		return nil
	}
	s := t.sources[id]
	if s == nil {
		return nil
	}
	fields := wire.Reader{Rest: body}
	if kind == wire.Done {
		s.finishLocked(wire.Verdict(fields.Word()).Err())
		return nil
	}
	offset, length, size := fields.Word(), fields.Word(), uint64(s.data.Len())
	if offset > size || length > size-offset {
		return fault.Violation(fmt.Sprintf("a pull of %d bytes at %d from a payload of %d", length, offset, size))
	}
	s.copy = s.copy || fields.Word() == 1
	return s.pulledLocked(span{int(offset), int(offset + length)})
}

// End implements session.Protocol.
func (t *Transfers) End(cause error) {
	t.ended, t.interrupted = cause, len(t.sources) > 0
	t.ready = fifo.Queue[uint64]{}
	for _, s := range t.sources {
		s.finishLocked(fault.Unknown(cause))
	}
	for _, sink := range t.sinks {
		sink.finishLocked(cause)
	}
}
