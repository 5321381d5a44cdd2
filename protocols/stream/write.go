package stream

import (
	"context"

	"github.com/wasmlane/wasmlane/protocols/wire"
)

// frameSize lets the reader start on a large write while its rest is being copied.
const frameSize = 32 << 10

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
		size := int(min(uint64(min(len(p)-n, frameSize)), s.limit.Load()-s.written))
		switch {
		case n == len(p):
			return n, nil
		case size == 0:
			err = s.protocol.session.Wait(ctx, "a stream's reader", room)
		default:
			if err = s.protocol.session.Send(ctx, wire.StreamData, s.id, nil, p[n:n+size]); err == nil {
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

// raiseLimit is called with the session locked, so it has one caller at a time.
func (s *Stream) raiseLimit(limit uint64) {
	s.limit.Store(max(limit, s.limit.Load()))
	s.writable.Fire()
}

func (s *Stream) stopWriting(cause error) {
	s.writeErr.CompareAndSwap(nil, &cause)
	s.writable.Fire()
}
