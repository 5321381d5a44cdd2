package tcp

import (
	"github.com/wasmlane/wasmlane/hostfabric"
	"github.com/wasmlane/wasmlane/hostfabric/socket"
	"github.com/wasmlane/wasmlane/internal/bufpool"
)

// A stream is the bytes of a lane, above any encryption.
type stream interface {
	// read is socket.Socket's Read.
	read(first, second []byte) (int, error)
	// write takes all of first and second. It returns hostfabric.ErrFull if some
	// had to be copied aside; nothing more is written until flush returns nil.
	write(first, second []byte) error
	flush() error
}

type plainStream struct{ outbox }

func (s *plainStream) read(first, second []byte) (int, error) { return s.sock.Read(first, second) }

func (s *plainStream) write(first, second []byte) error {
	n, err := s.sock.Write(first, second)
	if err != nil || n == len(first)+len(second) {
		return err
	}
	// Finishing from a copy frees the caller's buffer, whatever happens next.
	fromFirst := min(n, len(first))
	s.hold(first[fromFirst:])
	s.hold(second[n-fromFirst:])
	return hostfabric.ErrFull
}

// outboxSize holds the largest write, with room for TLS's overhead.
const outboxSize = 2 * chunkSize

// An outbox holds bytes until the socket takes them.
type outbox struct {
	sock socket.Socket
	held *bufpool.Buffer // nil while empty
	sent int
}

func (o *outbox) hold(data []byte) bool {
	if o.held == nil {
		o.held = bufpool.Get(outboxSize)
		o.held.B = o.held.B[:0]
	}
	if len(o.held.B)+len(data) > outboxSize {
		return false
	}
	o.held.B = append(o.held.B, data...)
	return true
}

func (o *outbox) flush() error {
	if o.held == nil {
		return nil
	}
	n, err := o.sock.Write(o.held.B[o.sent:], nil)
	if err != nil {
		return err
	}
	if o.sent += n; o.sent < len(o.held.B) {
		return hostfabric.ErrFull
	}
	o.held.Free()
	o.held, o.sent = nil, 0
	return nil
}
