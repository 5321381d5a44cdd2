package tcp

import (
	"crypto/tls"
	"errors"
	"os"
	"sync"

	"github.com/wasmlane/wasmlane/hostfabric"
	"github.com/wasmlane/wasmlane/hostfabric/socket"
	"github.com/wasmlane/wasmlane/internal/bufpool"
	"github.com/wasmlane/wasmlane/internal/fault"
)

// secureStream runs crypto/tls without blocking. A failed write would ruin the
// connection, so records always go to the outbox. A read that times out does no
// harm, so an empty socket is reported as a timeout.
type secureStream struct {
	tls *tls.Conn
	// TLS asks for about one record at a time. While the socket has more than that,
	// which plenty says, it is read in bulk: unread is the rest of ahead.
	ahead  *bufpool.Buffer
	unread []byte
	plenty bool

	// mu is needed because TLS also writes while it reads: alerts and key updates.
	mu     sync.Mutex
	outbox outbox
}

func newSecureStream(sock socket.Socket, link *hostfabric.Link) *secureStream {
	s := &secureStream{tls: link.TLS, outbox: outbox{sock: sock}}
	link.Rebind(s)
	return s
}

func (s *secureStream) read(first, _ []byte) (int, error) {
	n, err := s.tls.Read(first)
	for more := 0; err == nil && n < len(first) && len(s.unread) > 0; n += more {
		more, err = s.tls.Read(first[n:])
	}
	// TLS repeats a real error at the next read.
	if n > 0 || errors.Is(err, os.ErrDeadlineExceeded) {
		return n, nil
	}
	return 0, err
}

func (s *secureStream) write(first, second []byte) error {
	for _, part := range [...][]byte{first, second} {
		if _, err := s.tls.Write(part); err != nil {
			return err
		}
	}
	return s.flush()
}

func (s *secureStream) flush() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.outbox.flush()
}

// Read supplies TLS with ciphertext.
func (s *secureStream) Read(p []byte) (int, error) {
	if len(s.unread) == 0 {
		var spill []byte
		if s.plenty {
			s.ahead = bufpool.Get(readBuffer)
			spill = s.ahead.B
		}
		n, err := s.outbox.sock.Read(p, spill)
		s.plenty = n >= len(p)
		if s.keep(spill[:max(n-len(p), 0)]); n == 0 && err == nil {
			return 0, os.ErrDeadlineExceeded
		}
		return min(n, len(p)), err
	}
	n := copy(p, s.unread)
	s.keep(s.unread[n:])
	return n, nil
}

func (s *secureStream) keep(unread []byte) {
	if s.unread = unread; len(unread) == 0 {
		s.ahead.Free()
		s.ahead, s.unread = nil, nil
	}
}

// Write takes ciphertext from TLS.
func (s *secureStream) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.outbox.hold(p) {
		return 0, fault.Violation("the peer asks for key updates without reading them")
	}
	return len(p), nil
}
