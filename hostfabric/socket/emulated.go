package socket

import (
	"bytes"
	"net"
	"sync"
	"time"
)

const (
	emulatedBuffer = 256 << 10
	emulatedPiece  = 32 << 10
	// linger is how long Close lets buffered bytes leave, as a kernel would.
	linger = 50 * time.Millisecond
)

// emulated is a Socket on any net.Conn, with a buffer and a goroutine each way.
type emulated struct {
	conn  net.Conn
	wake  func()
	pumps sync.WaitGroup

	mu                  sync.Mutex
	changed             sync.Cond
	in, out             bytes.Buffer
	readErr, writeErr   error
	wantRead, wantWrite bool
	closed              bool
}

// Emulate takes over conn, and calls wake as the socket's user asks.
func Emulate(conn net.Conn, wake func()) Socket {
	s := &emulated{conn: conn, wake: wake}
	s.changed.L = &s.mu
	_ = conn.SetDeadline(time.Time{}) // A broken conn shows in the pumps.
	s.pumps.Go(s.pumpIn)
	s.pumps.Go(s.pumpOut)
	return s
}

func (s *emulated) pumpIn() {
	piece := make([]byte, emulatedPiece)
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.readErr == nil && !s.closed {
		if s.in.Len() >= emulatedBuffer {
			s.changed.Wait()
			continue
		}
		s.mu.Unlock()
		n, err := s.conn.Read(piece)
		s.mu.Lock()
		s.in.Write(piece[:n])
		s.readErr = err
		s.notifyLocked()
	}
}

func (s *emulated) pumpOut() {
	piece := make([]byte, emulatedPiece)
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.writeErr == nil && (s.out.Len() > 0 || !s.closed) {
		n := copy(piece, s.out.Next(len(piece)))
		if n == 0 {
			s.changed.Wait()
			continue
		}
		s.mu.Unlock()
		_, err := s.conn.Write(piece[:n])
		s.mu.Lock()
		s.writeErr = err
		s.notifyLocked()
	}
}

func (s *emulated) notifyLocked() {
	if s.wantRead && (s.in.Len() > 0 || s.readErr != nil) ||
		s.wantWrite && (s.out.Len() < emulatedBuffer || s.writeErr != nil) {
		s.wantRead, s.wantWrite = false, false
		s.wake()
	}
}

func (s *emulated) Read(first, second []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.in.Len() == 0 {
		return 0, s.readErr
	}
	s.changed.Broadcast()
	n := copy(first, s.in.Next(len(first)))
	return n + copy(second, s.in.Next(len(second))), nil
}

func (s *emulated) Write(first, second []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.writeErr != nil {
		return 0, s.writeErr
	}
	before := s.out.Len()
	for _, part := range [][]byte{first, second} {
		s.out.Write(part[:min(len(part), emulatedBuffer-s.out.Len())])
	}
	s.changed.Broadcast()
	return s.out.Len() - before, nil
}

func (s *emulated) WakeOnReadable() { s.want(&s.wantRead) }
func (s *emulated) WakeOnWritable() { s.want(&s.wantWrite) }

func (s *emulated) want(direction *bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	*direction = true
	s.notifyLocked()
}

func (s *emulated) Close() error {
	s.mu.Lock()
	s.closed = true
	s.changed.Broadcast()
	s.mu.Unlock()
	// Close is called under a session's locks, so it must not wait for the pumps.
	_, _ = s.conn.SetReadDeadline(time.Now()), s.conn.SetWriteDeadline(time.Now().Add(linger))
	go func() {
		s.pumps.Wait()
		s.conn.Close()
	}()
	return nil
}
