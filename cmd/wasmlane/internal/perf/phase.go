package perf

import (
	"context"
	"math"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

// A quota ends a phase: after so many messages, or if that is 0, after the duration.
type quota struct {
	messages int
	duration time.Duration
}

// tenth is the warm-up for q.
func (q quota) tenth() quota {
	if q.messages > 0 {
		return quota{messages: max(q.messages/10, 1)}
	}
	return quota{duration: q.duration / 10}
}

// A phase is a warm-up or the timed part of a trial. The client half of a test
// stops at either limit, and fills in the rest.
type phase struct {
	start    time.Time
	messages int
	duration time.Duration

	mu    sync.Mutex // needed only by concurrent senders
	sent  uint64
	times histogram
}

func newPhase(q quota) *phase {
	if q.messages > 0 {
		return &phase{messages: q.messages, duration: math.MaxInt64}
	}
	return &phase{messages: math.MaxInt, duration: q.duration}
}

// now is the time since the start. It reads the monotonic clock alone.
func (p *phase) now() time.Duration { return time.Since(p.start) }

// A stretch is the messages that a sender sends between two looks at the clock.
const (
	stretchMessages = 4096
	stretchBytes    = 4 << 20
)

// A sender is one goroutine's part of a rate test.
type sender interface {
	// send sends n more messages.
	send(ctx context.Context, n int) error
	// finish waits for those still in flight.
	finish(ctx context.Context) error
}

// stream runs a phase of a rate test, with a goroutine for each sender.
// A sample is one stretch's time for each message.
func (t *trial) stream(ctx context.Context, p *phase, senders []sender) error {
	stretch := min(stretchMessages, stretchBytes/max(t.size, 1))
	stretch = max(stretch/t.batch, 1) * t.batch
	group, ctx := errgroup.WithContext(ctx)
	for i, s := range senders {
		left := p.messages / len(senders)
		if i < p.messages%len(senders) {
			left++
		}
		group.Go(func() error {
			for before := p.now(); left > 0; {
				n := min(stretch, left)
				if err := s.send(ctx, n); err != nil {
					return err
				}
				now := p.now()
				p.mu.Lock()
				p.sent += uint64(n)
				p.times.record(now-before, n)
				p.mu.Unlock()
				if now >= p.duration || ctx.Err() != nil {
					break
				}
				left, before = left-n, now
			}
			return s.finish(ctx)
		})
	}
	return group.Wait()
}
