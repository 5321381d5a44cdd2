package perf

import (
	"context"

	"github.com/wasmlane/wasmlane/core"
)

// A stretch is the messages that a sender sends between two looks at the clock.
// The senders share stretchMessages, so that a phase ends on time.
const (
	stretchMessages = 4096
	stretchLeast    = 64
	stretchBytes    = 4 << 20
)

// A sendFunc sends n more messages. The loop is its own, so that a message costs no indirect call.
type sendFunc func(ctx context.Context, n int) error

// A sender is one goroutine's part of a rate test.
type sender struct {
	send sendFunc
	// finish, if set, waits for the messages that are still in flight.
	finish func(context.Context) error
}

// each makes the part of every sender.
func each[Part any](senders int, build func(sender int) Part) []Part {
	parts := make([]Part, senders)
	for i := range parts {
		parts[i] = build(i)
	}
	return parts
}

// rate runs a rate test. A sample is one stretch's time for each message.
func (t *trial) rate(senders []sender) runner {
	stretch := min(max(stretchMessages/len(senders), stretchLeast), stretchBytes/max(t.Size, 1))
	stretch = max(stretch/t.Batch, 1) * t.Batch
	return func(ctx context.Context, p *phase) error {
		return p.share(ctx, len(senders), func(ctx context.Context, i, left int) error {
			for before := p.now(); left > 0; {
				n := min(stretch, left)
				if err := senders[i].send(ctx, n); err != nil {
					return err
				}
				now := p.now()
				p.sent.Add(uint64(n))
				p.times.record(now-before, n)
				if now >= p.duration || ctx.Err() != nil {
					break
				}
				left, before = left-n, now
			}
			if senders[i].finish == nil {
				return nil
			}
			return senders[i].finish(ctx)
		})
	}
}

// windowed returns a sender whose calls go through a window. If it rewrites
// its slots, the window is kept small enough that none of them is in use then.
func (t *trial) windowed(rewrites bool, slots int, loop func(*core.Window) sendFunc) sender {
	size := t.Window
	if rewrites {
		size = min(size, slots-1)
	}
	window := t.ep.Window(size)
	send := loop(window)
	if size == 0 {
		send = inLaps(1, drained(window, send))
	}
	return sender{send, window.Wait}
}

// drained is send, and then a wait until nothing is in flight.
func drained(window *core.Window, send sendFunc) sendFunc {
	return func(ctx context.Context, n int) error {
		if err := send(ctx, n); err != nil {
			return err
		}
		return window.Wait(ctx)
	}
}

// inLaps asks send for at most lap messages at a time.
func inLaps(lap int, send sendFunc) sendFunc {
	return func(ctx context.Context, n int) error {
		for ; n > 0; n -= lap {
			if err := send(ctx, min(n, lap)); err != nil {
				return err
			}
		}
		return nil
	}
}
