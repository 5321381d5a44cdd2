package group

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
)

// Shrink returns a new group of the ranks that survive g, in their old order. All
// of them call it, usually after an error; if g has not failed, Shrink fails it. It
// leaves out the ranks that the failure named as dead or stalled, and any that die or
// do not call it within Config.CollectiveTimeout. Those get ErrLeftOut. Close g as usual.
//
// It is no consensus: each side of a partitioned network can get a group of its own.
func (g *Group) Shrink(ctx context.Context) (*Group, error) {
	if !g.holdJob() {
		return nil, &Error{Op: shrinkKind.String(), Group: g.name, Err: net.ErrClosed}
	}
	defer func() { _ = g.job.release() }() // It is the last only if Shrink fails.
	g.fail(g.blame(ErrGaveUp, "began to shrink the group", g.job.self.Rank))
	s, err := g.countSurvivors(ctx)
	if err != nil {
		return nil, &Error{Op: shrinkKind.String(), Group: g.name, Err: err}
	}
	smaller := g.job.newGroup(fmt.Sprintf("%s/shrunk:%d", g.name, s.Leader), s.Members)
	g.succeeded.Store(true)
	if err = smaller.collective(ctx, call{kind: shrinkKind}, nil, smaller.barrier); err == nil {
		return smaller, nil
	}
	defer smaller.Close()
	if ctx.Err() != nil {
		return nil, err
	}
	return smaller.Shrink(ctx)
}

// holdJob keeps the job from ending, unless g has closed.
func (g *Group) holdJob() bool {
	j := g.job
	j.mu.Lock()
	defer j.mu.Unlock()
	open := j.groups[g.name] == g
	if open {
		j.holds.Add(1)
	}
	return open
}

// survivors is a leader's decision. Its ranks are numbered as in the job.
type survivors struct {
	Leader  int
	Members []int
}

// countSurvivors takes the decision of the first member that makes one.
func (g *Group) countSurvivors(ctx context.Context) (*survivors, error) {
	j, f := g.job, g.failure()
	g.mu.Lock()
	again := g.shrunk
	g.shrunk = true
	g.mu.Unlock()
	if again {
		return nil, badArgument("Shrink has been called on this group before")
	}
	if f == nil {
		return nil, net.ErrClosed
	}
	candidates := slices.DeleteFunc(slices.Clone(g.members), func(rank int) bool { return slices.Contains(f.unreliable(), rank) })
	own := slices.Index(candidates, j.self.Rank)
	if own < 0 {
		return nil, fmt.Errorf("%w, after %w", ErrLeftOut, f)
	}
	var s *survivors
	for _, leader := range candidates[:own] {
		// The leader may come a timeout late, and then wait as long for others.
		if a, err := j.askWithin(ctx, 2*j.config.CollectiveTimeout+answerTime, leader, question{Kind: enlist, Group: g.name}); err == nil && a.Survivors != nil {
			s = a.Survivors
			break
		}
	}
	if s == nil && ctx.Err() == nil {
		s = g.lead(ctx, candidates[own:])
	}
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case slices.ContainsFunc(s.Members, func(rank int) bool { return !slices.Contains(g.members, rank) }):
		return nil, errors.New("the leader named ranks that are not in the group")
	case !slices.Contains(s.Members, j.self.Rank):
		return nil, fmt.Errorf("%w by %s, which went on with %d ranks", ErrLeftOut, g.nameOf(s.Leader), len(s.Members))
	}
	j.muster(g.name).decide(s) // For those who take the leader for dead, and turn to this rank.
	return s, nil
}

// lead waits until each of the other candidates has enlisted or is gone.
func (g *Group) lead(ctx context.Context, candidates []int) *survivors {
	j, m := g.job, g.job.muster(g.name)
	close(m.led)
	waiting, cancel := withPatience(ctx, j.config.CollectiveTimeout)
	defer cancel()
	var all sync.WaitGroup
	for _, rank := range candidates[1:] {
		all.Go(func() {
			ctx, cancel := context.WithCancel(waiting)
			defer cancel()
			all.Go(func() { _, _ = j.ask(ctx, rank, question{Kind: ping}) }) // It finds out if the rank is lost.
			timeout := j.config.CollectiveTimeout
			reminders(timeout, func() {
				j.config.Logger.Warn("wasmlane: waiting for ranks to shrink", "missing", g.nameOf(rank), "group", g.name, "self", g.rank, "timeout", timeout)
			}, m.enlisted(rank), j.peer(rank).lost, ctx.Done())
		})
	}
	all.Wait()
	return &survivors{Leader: j.self.Rank, Members: slices.DeleteFunc(candidates, func(rank int) bool {
		return rank != j.self.Rank && (!isClosed(m.enlisted(rank)) || isClosed(j.peer(rank).lost))
	})}
}

// A muster is where the survivors of one group report to this rank.
type muster struct {
	// led is closed when this rank begins to lead, and decided once survivors is set.
	led, decided chan struct{}
	survivors    *survivors

	mu      sync.Mutex
	present map[int]chan struct{}
}

func (j *job) muster(group string) *muster {
	j.mu.Lock()
	defer j.mu.Unlock()
	m, ok := j.musters.get(group)
	if !ok {
		m = &muster{led: make(chan struct{}), decided: make(chan struct{}), present: map[int]chan struct{}{}}
		j.musters.put(group, m)
	}
	return m
}

// enlisted returns a channel that is closed when a rank has reported.
func (m *muster) enlisted(rank int) chan struct{} {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.present[rank] == nil {
		m.present[rank] = make(chan struct{})
	}
	return m.present[rank]
}

// enlist returns the decision, or nil if this rank does not make one in time.
func (m *muster) enlist(ctx context.Context, rank int, j *job) *survivors {
	present := m.enlisted(rank)
	m.mu.Lock()
	if !isClosed(present) {
		close(present)
	}
	m.mu.Unlock()
	if timeout := j.config.CollectiveTimeout; patiently(timeout, m.led, m.decided, ctx.Done(), j.ctx.Done()) {
		patiently(timeout+answerTime, m.decided, ctx.Done(), j.ctx.Done())
	}
	if !isClosed(m.decided) {
		return nil
	}
	return m.survivors
}

func (m *muster) decide(s *survivors) {
	m.survivors = s
	close(m.decided)
}
