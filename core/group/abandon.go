package group

import (
	"context"
	"errors"
	"fmt"
)

// A watchedContext is a caller's context that ends the collective under way.
type watchedContext struct {
	done <-chan struct{}
	stop func() bool
}

// watch comes before activity.enter. It costs nothing if the last collective had the same context.
func (g *Group) watch(ctx context.Context) {
	last, done := g.watched.Load(), ctx.Done()
	if last == nil && done == nil || last != nil && last.done == done {
		return
	}
	if last != nil {
		last.stop()
	}
	if done == nil {
		g.watched.Store(nil)
		return
	}
	w := &watchedContext{done: done}
	g.watched.Store(w)
	w.stop = context.AfterFunc(ctx, func() {
		// In this order a later collective, which has another context, is not taken for ctx's.
		if at := g.activity.mark(); at.kind() != 0 && g.watched.Load() == w {
			g.abandon(ctx, at)
		}
	})
}

// abandon fails the group for a collective whose context has ended. A deadline is worth a moment to find who made it pass.
func (g *Group) abandon(ctx context.Context, at mark) {
	var s *suspect
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		// A finding counts only if this rank stood still while it was made.
		for try, now := 0, g.activity.mark(); try < 3 && s == nil && now.call == at.call; try, now = try+1, g.activity.mark() {
			if s = g.job.trace(g.ctx, g, nil); g.activity.mark() != now {
				s = nil
			}
		}
	}
	switch {
	case g.activity.mark().call != at.call:
	case s != nil:
		g.fail(g.accuse(s, "at a caller's deadline"))
	default:
		g.giveUp(ctx)
	}
}

func (g *Group) giveUp(ctx context.Context) {
	g.fail(g.blame(ErrGaveUp, fmt.Sprintf("left the collective (%v)", ctx.Err()), g.job.self.Rank))
}
