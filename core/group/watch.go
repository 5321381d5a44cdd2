package group

import (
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
	// A rank that takes answerTime counts as silent.
	answerTime = time.Second
)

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
		// Past the timeout, the last finding was not enough to fail on.
		if within(min(pause, max(timeout-time.Since(began), firstInquiry)), g.ctx.Done()) || g.activity.mark() != at {
			return
		}
		s := g.job.trace(g.ctx, g, nil)
		if g.activity.mark() != at || g.ctx.Err() != nil {
			return
		}
		g.mu.Lock()
		// One finding may rest on a slow answer, or on a rank that was about to move.
		confirmed := s != nil && g.delay.suspect != nil && slices.Equal(s.Ranks, g.delay.suspect.Ranks)
		g.delay.suspect = s
		g.mu.Unlock()
		if s == nil {
			continue
		}
		waited := time.Since(began)
		if waited >= logAt {
			logAt = nextLog(logAt)
			config.Logger.Warn("wasmlane: a collective is held up", "by", nameRanks(s.Ranks, g.nameOf)+" "+printable(s.Said+g.aside(s)),
				"collective", at.kind().String(), "group", g.name, "self", g.rank, "waited", waited.Round(tick), "timeout", timeout)
		}
		if waited >= timeout && (confirmed || waited >= timeout+traceTime) {
			g.fail(g.accuse(s, fmt.Sprint("after ", timeout)))
		}
	}
}

func (g *Group) accuse(s *suspect, when string) *failure {
	f := g.blame(ErrStalled, s.Said+", "+when+g.aside(s), s.Ranks...)
	f.Cause, f.Awake = s.Cause, s.Awake
	return f
}
