package stream

import (
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/wasmlane/wasmlane/internal/fault"
	"github.com/wasmlane/wasmlane/internal/progress"
	"github.com/wasmlane/wasmlane/protocols/internal/fifo"
	"github.com/wasmlane/wasmlane/protocols/wire"
)

var (
	errEnded            = errors.New("the peer has written all")
	errPeerClosedStream = fmt.Errorf("the peer closed the stream: %w", syscall.EPIPE)
	errWriteClosed      = fmt.Errorf("after CloseWrite: %w", syscall.EPIPE)
)

// A Stream is a net.Conn.
type Stream struct {
	protocol *Protocol
	id       uint64
	name     string
	closed   atomic.Bool

	readDeadline, writeDeadline deadline

	// writing admits one Write at a time, and guards written.
	writing  sync.Mutex
	written  uint64
	limit    atomic.Uint64
	writeErr atomic.Pointer[error]
	writable progress.Signal

	// reading admits one Read at a time. The session's lock guards the rest.
	reading  sync.Mutex
	readable progress.Signal
	// waiting is the buffer of a Read that found nothing, and filled what has been put in it.
	waiting []byte
	filled  int
	// queue holds the frames that nobody has read, less the first taken bytes.
	queue   fifo.Frames
	taken   int
	readErr error
	// The peer may send up to granted bytes in all. It has sent received, and the user has read consumed.
	window, granted, received, consumed uint64
}

// Owner returns the Config.Owner of the stream's protocol.
func (s *Stream) Owner() Owner { return s.protocol.config.Owner }

// LocalAddr implements net.Conn.
func (s *Stream) LocalAddr() net.Addr {
	local, _ := s.Owner().Addresses()
	return Addr{local, s.name}
}

// RemoteAddr implements net.Conn.
func (s *Stream) RemoteAddr() net.Addr {
	_, remote := s.Owner().Addresses()
	return Addr{remote, s.name}
}

// failed gives err the form that users of package net expect.
func (s *Stream) failed(op string, err error) error {
	if errors.Is(err, errEnded) {
		return io.EOF
	}
	return &net.OpError{Op: op, Net: Addr{}.Network(), Addr: s.RemoteAddr(), Err: fault.Cause(err)}
}

// SetDeadline implements net.Conn.
func (s *Stream) SetDeadline(t time.Time) error {
	return errors.Join(s.SetReadDeadline(t), s.SetWriteDeadline(t))
}

// SetReadDeadline implements net.Conn.
func (s *Stream) SetReadDeadline(t time.Time) error { return s.setDeadline(&s.readDeadline, t) }

// SetWriteDeadline implements net.Conn.
func (s *Stream) SetWriteDeadline(t time.Time) error { return s.setDeadline(&s.writeDeadline, t) }

func (s *Stream) setDeadline(d *deadline, t time.Time) error {
	if !d.set(t) {
		return s.failed("set deadline", net.ErrClosed)
	}
	return nil
}

// CloseWrite lets the peer read to the end and then get io.EOF. This side can still read.
func (s *Stream) CloseWrite() error {
	if s.closed.Load() {
		return s.failed("close", net.ErrClosed)
	}
	s.stopWriting(errWriteClosed)
	s.writing.Lock()
	defer s.writing.Unlock()
	s.protocol.session.Lock()
	defer s.protocol.session.Unlock()
	s.protocol.session.ControlLocked(wire.StreamEnd, s.id, nil, nil)
	return nil
}

// Close ends both directions. What has been written still arrives.
func (s *Stream) Close() error {
	if s.closed.Swap(true) {
		return s.failed("close", net.ErrClosed)
	}
	s.readDeadline.close()
	s.writeDeadline.close()
	s.writing.Lock()
	defer s.writing.Unlock()
	p := s.protocol
	p.session.Lock()
	defer p.session.Unlock()
	s.queue = fifo.Frames{}
	if p.streams[s.id] == s {
		p.removeLocked(s)
		p.session.ControlLocked(wire.StreamClose, s.id, nil, nil)
	}
	return nil
}
