package perf

import (
	"context"
	"math"
	"sync/atomic"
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

	sent  atomic.Uint64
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

// A runner is the client half of a test, ready to run a phase.
type runner func(context.Context, *phase) error

// share runs a goroutine for each sender, and divides the phase's messages among them.
func (p *phase) share(ctx context.Context, senders int, run func(ctx context.Context, sender, messages int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	for i := range min(senders, p.messages) {
		messages := p.messages / senders
		if i < p.messages%senders {
			messages++
		}
		group.Go(func() error { return run(ctx, i, messages) })
	}
	return group.Wait()
}
