package stream

import (
	"context"

	"github.com/wasmlane/wasmlane/internal/fault"
	"github.com/wasmlane/wasmlane/protocols/wire"
)

// A window starts small, since most streams carry little, and grows as it is used.
const (
	initialWindow = 64 << 10
	maxWindow     = 4 << 20
)

// Read implements net.Conn.
func (s *Stream) Read(p []byte) (int, error) {
	s.reading.Lock()
	defer s.reading.Unlock()
	session := s.protocol.session
	for {
		ctx := s.readDeadline.context()
		if ctx.Err() != nil {
			return 0, s.failed("read", context.Cause(ctx))
		}
		session.Lock()
		if n, err := s.takeLocked(p), s.readErr; n > 0 || len(p) == 0 {
			session.Unlock()
			session.Task().Touch()
			return n, nil
		} else if err != nil {
			session.Unlock()
			return 0, s.failed("read", err)
		}
		s.waiting, s.filled = p, 0
		arrived := s.readable.Ticket()
		s.catchLocked()
		session.Unlock()

		if !arrived.Ready() && session.Wait(ctx, "", arrived) != nil {
			session.Lock()
			s.waiting = nil
			session.Unlock()
		}
		// Whoever fired the signal has let go of p.
		if s.filled > 0 {
			return s.filled, nil
		}
	}
}

// catchLocked takes the next frame off the lane, if it is this stream's. A bad one is left for Receive to refuse.
func (s *Stream) catchLocked() {
	session := s.protocol.session
	if id, data, ok := session.PeekLocked(wire.StreamData); ok && id == s.id && s.admitsLocked(data) {
		s.deliverLocked(data)
		session.TakeLocked(wire.StreamData, len(data))
	}
}

func (s *Stream) takeLocked(p []byte) (n int) {
	for n < len(p) && !s.queue.Empty() {
		frame := s.queue.Front()
		copied := copy(p[n:], frame[s.taken:])
		if n, s.taken = n+copied, s.taken+copied; s.taken == len(frame) {
			s.queue.Pop()
			s.taken = 0
		}
	}
	s.consumeLocked(n)
	return n
}

func (s *Stream) onDataLocked(data []byte) error {
	if !s.admitsLocked(data) {
		return fault.Violation("a stream's data is past its window or its end")
	}
	s.deliverLocked(data)
	return nil
}

func (s *Stream) admitsLocked(data []byte) bool {
	return s.received+uint64(len(data)) <= s.granted && s.readErr == nil && len(data) > 0
}

func (s *Stream) deliverLocked(data []byte) {
	s.received += uint64(len(data))
	if s.waiting != nil {
		s.filled = copy(s.waiting, data)
		data, s.waiting = data[s.filled:], nil
		s.consumeLocked(s.filled)
		s.readable.Fire()
		s.protocol.session.PauseLocked()
	}
	if len(data) > 0 {
		s.queue.Push(nil, data)
	}
}

func (s *Stream) consumeLocked(n int) {
	s.consumed += uint64(n)
	if s.consumed+s.window-s.granted < s.window/4 || s.readErr != nil || s.closed.Load() {
		return
	}
	if s.window < maxWindow && s.protocol.config.Windows.Take(int(s.window), nil) {
		s.window *= 2
	}
	s.granted = s.consumed + s.window
	var body [8]byte
	s.protocol.session.ControlLocked(wire.StreamCredit, s.id, wire.AppendWords(body[:0], s.granted), nil)
}

func (s *Stream) endReadingLocked(cause error) {
	if s.readErr == nil {
		s.readErr = cause
	}
	s.waiting = nil
	s.readable.Fire()
}
