package group

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/wasmlane/wasmlane/internal/fault"
)

// A suspect is who is at the end of a chain of ranks that wait for each other.
type suspect struct {
	Cause cause
	// Ranks are numbered as in the job, and Said is said of them.
	Ranks []int
	Said  string
	// Awake says that the suspect has answered for itself.
	Awake bool `json:",omitempty"`
	// Detour is the first rank on the way there that has not made the awaited call, and waits in another.
	Detour *detour `json:",omitempty"`
}

type detour struct {
	Rank int
	Said string
}

func (s *suspect) behind(jobRank int, said string) *suspect {
	if s != nil {
		s.Detour = &detour{jobRank, said}
	}
	return s
}

// aside is the end of a sentence on a suspect.
func (g *Group) aside(s *suspect) string {
	if s.Detour == nil {
		return ""
	}
	return fmt.Sprintf("; %s %s", g.nameOf(s.Detour.Rank), s.Detour.Said)
}

func (s *suspect) includes(jobRank int) bool { return s != nil && slices.Contains(s.Ranks, jobRank) }

// A hop is a rank in such a chain, and the group in which it waits.
type hop struct {
	Rank  int
	Group string
	// Mail says that it waits in Send or Recv.
	Mail bool
}

// traceTime bounds a whole chain.
const traceTime = 10 * answerTime

// trace finds who really holds up g at this rank, for whom the ranks in trail wait.
// Each asks only the rank that it waits for, so it takes no endpoints that the
// collective would not. The result is nil if the chain leads to a rank that is moving.
func (j *job) trace(ctx context.Context, g *Group, trail []hop) *suspect {
	next, stuck := g.stuckOn(ctx)
	if !stuck {
		return nil
	}
	return j.follow(ctx, next, question{Group: g.name, Call: g.activity.mark().call, Trail: trail})
}

// follow asks the next rank about the wait that q describes. Its Trail lists the
// ranks that wait for this one.
func (j *job) follow(ctx context.Context, next int, q question) *suspect {
	here := hop{j.self.Rank, q.Group, q.Mail != ""}
	if start := slices.Index(q.Trail, here); start >= 0 {
		return circle(q.Trail[start:])
	}
	// Only a question that is answered at once can tell a silent rank from one that asks further.
	a, err := j.askWithin(ctx, answerTime, next, question{Kind: ping})
	if err == nil {
		q.Kind, q.Trail = whoHoldsUp, append(q.Trail, here)
		a, err = j.askWithin(ctx, traceTime, next, q)
	}
	switch {
	case err == nil && a.Failure != nil:
		j.spread(a.Failure)
		return nil
	case err == nil:
		return a.Suspect
	case ctx.Err() != nil:
		return nil
	case hasLeft(err):
		return &suspect{Cause: causeOf(ErrDead), Ranks: []int{next}, Said: fmt.Sprintf("is gone (%v)", fault.Cause(err))}
	}
	return &suspect{Cause: causeOf(ErrStalled), Ranks: []int{next}, Said: "does not answer"}
}

// explain answers a rank that waits for this one.
func (j *job) explain(ctx context.Context, q *question) *suspect {
	self, awaited := []int{j.self.Rank}, kind(q.Call).String()
	if j.hasClosed(q.Group) {
		return &suspect{Cause: causeOf(ErrDead), Ranks: self, Said: "closed group " + q.Group}
	}
	groups := j.openGroups()
	var waits []mailWait
	for _, g := range groups {
		if g.name == q.Group && q.Mail == "" && g.activity.mark().kind() != 0 {
			return j.trace(ctx, g, q.Trail)
		}
		waits = append(waits, g.mailWaits()...)
	}
	if q.Mail != "" {
		op := q.Mail.counterpart()
		if slices.ContainsFunc(waits, func(w mailWait) bool { return w.group.name == q.Group && w.op == op && w.peer == q.From }) {
			return nil
		}
		awaited = string(op)
	}
	said := fmt.Sprintf("has not called %s in group %s", awaited, q.Group)
	// The rank may be waiting elsewhere, though nothing shows that it is with the goroutine that should call.
	for _, other := range groups {
		if _, stuck := other.stuckOn(ctx); stuck {
			return j.trace(ctx, other, q.Trail).behind(j.self.Rank, said+", and waits in group "+other.name)
		}
	}
	if waits = slices.DeleteFunc(waits, func(w mailWait) bool { return w.lasted < tick }); len(waits) > 0 {
		// An older call is more likely to be a listener in the background.
		w := slices.MinFunc(waits, func(a, b mailWait) int { return cmp.Compare(a.lasted, b.lasted) })
		if s := j.follow(ctx, w.peer, question{Group: w.group.name, Mail: w.op, Trail: q.Trail}); s != nil {
			return s.behind(j.self.Rank, fmt.Sprintf("%s, and waits to %s in group %s", said, w.op, w.group.name))
		}
	}
	return &suspect{Cause: causeOf(ErrStalled), Ranks: self, Said: said, Awake: true}
}

func circle(hops []hop) *suspect {
	s := &suspect{Cause: causeOf(ErrStalled), Said: "wait for each other"}
	for _, h := range hops {
		s.Ranks = append(s.Ranks, h.Rank)
		switch {
		case h.Mail:
			s.Cause, s.Said = causeOf(ErrMismatch), "wait for each other, with a send or receive in the circle"
		case h.Group != hops[0].Group:
			s.Cause, s.Said = causeOf(ErrMismatch), fmt.Sprintf("wait for each other in different groups, %s and %s", hops[0].Group, h.Group)
		}
	}
	slices.Sort(s.Ranks)
	return s
}
