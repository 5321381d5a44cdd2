package group

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/wasmlane/wasmlane/internal/fault"
)

// A suspect is who is at the end of a chain of ranks that wait for each other.
type suspect struct {
	Cause cause
	// Ranks are numbered as in the job, and Said is said of them.
	Ranks []int
	Said  string
}

func (s *suspect) includes(jobRank int) bool { return s != nil && slices.Contains(s.Ranks, jobRank) }

// A hop is a rank in such a chain, and the group in which it waits.
type hop struct {
	Rank  int
	Group string
}

// traceTime bounds a whole chain, in units of the time for one answer.
const traceTime = 10

// trace finds who really holds up g at this rank, for whom the ranks in trail wait.
// Each asks only the rank that it waits for, so it takes no endpoints that the
// collective would not. The result is nil if the chain leads to a rank that is moving.
func (j *job) trace(ctx context.Context, g *Group, trail []hop, patience time.Duration) *suspect {
	next, stuck := g.stuckOn()
	if !stuck {
		return nil
	}
	here := hop{j.self.Rank, g.name}
	if start := slices.Index(trail, here); start >= 0 {
		return circle(trail[start:])
	}
	// Only a question that is answered at once can tell a silent rank from one that asks further.
	a, err := j.askWithin(ctx, patience, next, question{Kind: ping})
	if err == nil {
		q := question{Kind: whoHoldsUp, Group: g.name, Call: g.activity.mark().call, Trail: append(trail, here), Patience: patience}
		a, err = j.askWithin(ctx, traceTime*patience, next, q)
	}
	switch {
	case err == nil:
		return a.Suspect
	case ctx.Err() != nil:
		return nil
	case hasLeft(err):
		return &suspect{causeOf(ErrDead), []int{next}, fmt.Sprintf("is gone (%v)", fault.Cause(err))}
	}
	return &suspect{causeOf(ErrStalled), []int{next}, "does not answer"}
}

// explain answers a rank that waits for this one.
func (j *job) explain(ctx context.Context, q *question) *suspect {
	groups, awaited := j.openGroups(), kind(q.Call)
	if i := slices.IndexFunc(groups, func(g *Group) bool { return g.name == q.Group }); i >= 0 {
		if now := groups[i].activity.mark(); now.kind() != 0 {
			return j.trace(ctx, groups[i], q.Trail, q.Patience)
		}
	}
	for _, other := range groups {
		if _, stuck := other.stuckOn(); stuck {
			return j.trace(ctx, other, q.Trail, q.Patience)
		}
	}
	return &suspect{causeOf(ErrStalled), []int{j.self.Rank}, fmt.Sprintf("has not called %v in group %s", awaited, q.Group)}
}

func circle(hops []hop) *suspect {
	s := &suspect{Cause: causeOf(ErrStalled), Said: "wait for each other"}
	for _, h := range hops {
		if s.Ranks = append(s.Ranks, h.Rank); h.Group != hops[0].Group {
			s.Cause, s.Said = causeOf(ErrMismatch), fmt.Sprintf("wait for each other in different groups, %s and %s", hops[0].Group, h.Group)
		}
	}
	slices.Sort(s.Ranks)
	return s
}
