package tcp

import (
	"crypto/tls"
	"errors"
	"os"
	"sync"

	"github.com/wasmlane/wasmlane/hostfabric"
	"github.com/wasmlane/wasmlane/hostfabric/socket"
	"github.com/wasmlane/wasmlane/internal/fault"
)

// secureStream runs crypto/tls without blocking. A failed write would ruin the
// connection, so records always go to the outbox. A read that times out does no
// harm, so an empty socket is reported as a timeout.
type secureStream struct {
	tls *tls.Conn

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
	n, err := s.outbox.sock.Read(p, nil)
	if n == 0 && err == nil {
		return 0, os.ErrDeadlineExceeded
	}
	return n, err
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
