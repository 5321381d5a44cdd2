package group

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"
)

const (
	// tick is how often the watchdog looks, so that no collective needs a timer or a clock.
	tick = 100 * time.Millisecond
	// A rank that is stuck asks why after firstInquiry, and then ever more seldom.
	firstInquiry, longestInquiryPause = 250 * time.Millisecond, 5 * time.Second
	longestLogPause                   = time.Minute
	// A rank that takes answerTime counts as silent, or hastyAnswerTime once the caller's deadline has passed.
	answerTime, hastyAnswerTime = time.Second, 250 * time.Millisecond
)

// firstLog is how long a wait lasts before it is logged.
func firstLog(timeout time.Duration) time.Duration { return min(timeout/3, 5*time.Second) }

func (j *job) watch() {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			for _, g := range j.openGroups() {
				if at, stuck := g.look(); stuck {
					j.start(func() { g.investigate(at) })
				}
			}
		case <-j.ctx.Done():
			return
		}
	}
}

func (j *job) openGroups() []*Group {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Collect(maps.Values(j.groups))
}

// look is one tick for a group, and reports whether it has just become stuck.
func (g *Group) look() (mark, bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	now, before := g.activity.mark(), g.delay
	if now != before.seen {
		if g.delay = (delay{seen: now, entered: before.entered}); now.call != before.seen.call {
			g.delay.entered = time.Now()
		}
		return now, false
	}
	g.delay.stuck = now.kind() != 0
	return now, g.delay.stuck && !before.stuck
}

// investigate follows a delay until it ends. It logs who is at fault, and at the timeout fails the group.
func (g *Group) investigate(at mark) {
	config, began := &g.job.config, time.Now().Add(-tick)
	timeout := config.CollectiveTimeout
	if at.kind() == joinKind {
		timeout = max(timeout, config.JoinTimeout)
	}
	logAt := firstLog(timeout)
	for pause := firstInquiry; ; pause = min(2*pause, longestInquiryPause) {
		left := timeout - time.Since(began)
		if left <= 0 && pause > firstInquiry {
			left = answerTime // The last finding was not enough to fail on.
		}
		if within(min(pause, left), g.ctx.Done()) || g.activity.mark() != at {
			return
		}
		s := g.job.trace(g.ctx, g, nil, answerTime)
		if g.activity.mark() != at || g.ctx.Err() != nil {
			return
		}
		g.mu.Lock()
		// One slow answer is not enough to take the blame from an earlier suspect.
		steady := s != nil && (g.delay.suspect == nil || slices.Equal(s.Ranks, g.delay.suspect.Ranks))
		g.delay.suspect = s
		g.mu.Unlock()
		switch waited := time.Since(began); {
		case s == nil:
		case waited >= timeout && (steady || waited >= timeout+traceTime*answerTime):
			g.fail(g.accuse(s, fmt.Sprint("after ", timeout)))
		case waited >= logAt:
			logAt += min(logAt, longestLogPause)
			config.Logger.Warn("wasmlane: a collective is held up", "by", nameRanks(s.Ranks, g.nameOf)+" "+printable(s.Said+g.aside(s)),
				"collective", at.kind().String(), "group", g.name, "self", g.rank, "waited", waited.Round(tick), "timeout", timeout)
		}
	}
}

func (g *Group) accuse(s *suspect, when string) *failure {
	f := g.blame(ErrStalled, s.Said+", "+when+g.aside(s), s.Ranks...)
	f.Cause, f.Awake = s.Cause, s.Awake
	return f
}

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
		for i := 0; i < 3 && s == nil && g.activity.mark() == at; i++ {
			// Ranks know that they are stuck only after two ticks.
			if s = g.job.trace(g.ctx, g, nil, hastyAnswerTime); s == nil {
				within(tick, g.ctx.Done())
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
