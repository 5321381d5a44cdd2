package perf

import (
	"context"

	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/pattern"
	"github.com/wasmlane/wasmlane/core"
)

// rpcLatClient calls the echo method. A call blocks for the whole trip, so the clock is read between calls.
func rpcLatClient(_ context.Context, t *trial) (runner, error) {
	return latency(1, each(t.Senders, func(i int) player {
		ep, src, replies := t.ep, t.newSource(i), t.countHere(i)
		return player{
			ping: func(context.Context) error { return nil },
			pong: func(ctx context.Context) error {
				reply, err := ep.Call(ctx, echoMethod, src.next())
				replies.take(reply)
				return err
			},
		}
	})), nil
}

// callers turns a window into senders, because a call blocks: each call in flight
// is a goroutine. Their buffers, if they have their own, stay within coldBytes.
func (s spec) callers() spec {
	most := maxSenders
	if s.rotates() {
		most = min(most, coldBytes/max(s.Size, 1))
	}
	s.Senders, s.Window = max(s.Senders, min(s.Senders*s.Window, most)), 0
	return s
}

func bulkBwClient(_ context.Context, t *trial) (runner, error) {
	callers := t.callers()
	var src *source
	return t.rate(each(callers.Senders, func(i int) sender {
		if src == nil || t.rotates() {
			src = callers.newSource(i)
		}
		src, done := src, t.countHere(i)
		return sender{send: func(ctx context.Context, n int) error {
			for range n {
				if err := t.ask(ctx, span{sender: i, first: done.Received, count: 1}, done, core.Pullable(src.next())); err != nil {
					return err
				}
				done.Received++
			}
			return nil
		}}
	})), nil
}

// bulkBwServer pulls into the caller's slots, or all into one cached buffer.
func bulkBwServer(s *session) error {
	callers := s.callers()
	l, owners := callers.layout(), 1
	if s.rotates() {
		owners = callers.Senders
	}
	memory := touch(make([]byte, owners*l.bytes()))
	s.onCall = func(ctx context.Context, call core.Call) ([]byte, error) {
		asked, err := parseSpan(call.Request, callers.Senders, 1)
		if err != nil || len(call.Bulk) != 1 || call.Bulk[0].Size() != s.Size {
			return nil, errBadRequest
		}
		asked.sender %= owners
		wrong := asked.visit(l, memory, func(slot []byte, sender int, seq uint64) bool {
			err = call.Bulk[0].Pull(ctx, 0, slot)
			return !s.Verify || pattern.Matches(slot, sender, seq)
		})
		return wrong, err
	}
	return nil
}
