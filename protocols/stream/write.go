package stream

import (
	"context"

	"github.com/wasmlane/wasmlane/protocols/wire"
)

const (
	// frameSize lets the reader start on a large write while its rest is being copied.
	frameSize = 32 << 10
	// togetherSize is the most that shares a system call. It still fits a core's own cache.
	togetherSize = 256 << 10
)

// Write implements net.Conn.
func (s *Stream) Write(p []byte) (n int, err error) {
	s.writing.Lock()
	defer s.writing.Unlock()
	for {
		ctx, room := s.writeDeadline.context(), s.writable.Ticket()
		if ctx.Err() != nil {
			return n, s.failed("write", context.Cause(ctx))
		}
		if refusal := s.writeErr.Load(); refusal != nil {
			return n, s.failed("write", *refusal)
		}
		size := int(min(uint64(min(len(p)-n, togetherSize)), s.limit.Load()-s.written))
		switch {
		case n == len(p):
			return n, nil
		case size == 0:
			err = s.protocol.session.Wait(ctx, "a stream's reader", room)
		default:
			if size, err = s.send(ctx, p[n:n+size]); err == nil {
				if n, s.written = n+size, s.written+uint64(size); n == len(p) {
					return n, nil
				}
			}
		}
		if err != nil && ctx.Err() == nil {
			return n, s.failed("write", err)
		}
	}
}

// send sends a prefix of data, and returns its length.
func (s *Stream) send(ctx context.Context, data []byte) (int, error) {
	session := s.protocol.session
	if len(data) > frameSize {
		if n := session.SendTogether(wire.StreamData, s.id, data, frameSize); n > 0 {
			return n, nil
		}
		data = data[:frameSize]
	}
	return len(data), session.Send(ctx, wire.StreamData, s.id, nil, data)
}

// Room returns how much Write can take without waiting for the reader.
func (s *Stream) Room() int {
	s.writing.Lock()
	defer s.writing.Unlock()
	return int(min(s.limit.Load()-s.written, maxWindow))
}

// raiseLimit is called with the session locked, so it has one caller at a time.
func (s *Stream) raiseLimit(limit uint64) {
	s.limit.Store(max(limit, s.limit.Load()))
	s.writable.Fire()
}

func (s *Stream) stopWriting(cause error) {
	s.writeErr.CompareAndSwap(nil, &cause)
	s.writable.Fire()
}
