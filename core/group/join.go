package group

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/wasmlane/wasmlane/core"
	"github.com/wasmlane/wasmlane/core/group/internal/embedded"
)

const (
	worldName = "world"
	// verdictTime is how long a rank that has failed waits for the log to tell all ranks the same.
	verdictTime = time.Second
	// lingerTime is how long rank 0 keeps its store after a failed join, for others to read why.
	lingerTime = 2 * time.Second
)

// Join returns the group of all the job's ranks, once each of them has called it.
// Meanwhile it logs who is missing. After Config.JoinTimeout, or when the context
// of any rank ends, every rank that came gets an Error that names the others.
func Join(ctx context.Context, config Config) (*Group, error) {
	g, err := join(ctx, config)
	if err != nil {
		failed := &Error{Op: "join", Err: err}
		if f, ok := errors.AsType[*failure](err); ok {
			failed.Err, failed.Ranks = f, f.Ranks
		}
		return nil, failed
	}
	return g, nil
}

func join(ctx context.Context, config Config) (*Group, error) {
	config, err := config.settle()
	if err != nil {
		return nil, err
	}
	j, err := newJob(config)
	if err != nil {
		return nil, err
	}
	// A group has a hold of its own, and a failed join has a better error.
	defer func() { _ = j.release() }()
	if config.Size == 1 {
		return j.seat([]*claim{&j.self}), nil
	}
	s := &joining{job: j, store: config.Store, began: time.Now(), deadline: time.Now().Add(config.JoinTimeout)}
	return s.run(ctx)
}

// joining is a rank's state during Join.
type joining struct {
	*job
	store           Store
	began, deadline time.Time
	// noStore says why this rank 0 has no store of its own.
	noStore error
	roll    atomic.Pointer[roll]
	// watching ends with the store's Watch, and has its error as its cause.
	watching context.Context
}

func (s *joining) run(ctx context.Context) (g *Group, err error) {
	var background sync.WaitGroup
	session, stop := context.WithCancel(s.ctx)
	waiting, cancel := context.WithDeadline(ctx, s.deadline)
	defer func() {
		cancel()
		stop()
		background.Wait()
		s.leaveStore(ctx, err)
	}()
	s.roll.Store(newRoll(&s.self))
	hide := s.node.ShowGroup(s.snapshot)
	background.Go(func() { s.logMissing(waiting) })
	var claims []*claim
	if err = s.open(waiting); err == nil {
		claims, err = s.callRoll(waiting, session, &background)
	}
	cancel()
	if hide(); err != nil {
		return nil, err
	}
	g = s.seat(claims)
	if err = s.meet(ctx, g, session, &background); err != nil {
		g.Close()
		return nil, err
	}
	return g, nil
}

// callRoll claims this rank, and waits for all the claims.
func (s *joining) callRoll(ctx, session context.Context, background *sync.WaitGroup) ([]*claim, error) {
	for {
		if err := s.stakeClaim(ctx); err != nil {
			return nil, s.unreachable(ctx, err)
		}
		r := newRoll(&s.self)
		s.roll.Store(r)
		watching, stopped := context.WithCancelCause(session)
		s.watching = watching
		background.Go(func() { stopped(s.store.Watch(watching, s.config.Job, r.read)) })
		select {
		case <-r.decided:
		case <-watching.Done():
		case <-ctx.Done():
			when := fmt.Sprintf("within %v", s.config.JoinTimeout)
			if time.Now().Before(s.deadline) {
				when = fmt.Sprintf("before another gave up (%v)", ctx.Err())
			}
			s.conclude(entry{GaveUp: when}, r.decided)
		}
		claims, f, outside := r.verdict()
		switch {
		case claims != nil:
			return claims, nil
		case outside && s.config.Store == nil && patiently(verdictTime, watching.Done(), ctx.Done()) && ctx.Err() == nil:
			// That was the store of this job's last run, which has now made way.
		case f != nil:
			if !outside && s.config.Store != nil && (f.Is(ErrDuplicateRank) || f.Is(ErrWorldSize)) {
				// The rival's claim may have expired before the others came to read it.
				s.conclude(entry{Failure: f}, r.failed)
			}
			f.local = ctx.Err()
			return nil, f
		default:
			return nil, s.storeFailed(ctx, r)
		}
	}
}

func (s *joining) stakeClaim(ctx context.Context) error {
	if s.noStore != nil {
		// Only this node or another rank 0 has an excuse to hold the port, and either would answer at once.
		var cancel func()
		ctx, cancel = withPatience(ctx, lingerTime)
		defer cancel()
	}
	return s.append(ctx, entry{Claim: &s.self})
}

// meet runs a barrier, which shows that every rank lives and opens the endpoints
// that failures spread by. Until those are open, the log has to spread them.
func (s *joining) meet(ctx context.Context, g *Group, session context.Context, background *sync.WaitGroup) error {
	r := s.roll.Load()
	background.Go(func() {
		select {
		case <-r.failed:
			_, f, _ := r.verdict()
			g.fail(f)
		case <-session.Done():
		}
	})
	// The last rank may have come at the last moment.
	meeting, cancel := context.WithTimeout(ctx, max(time.Until(s.deadline), verdictTime))
	defer cancel()
	err := g.collective(meeting, call{kind: joinKind}, nil, g.barrier)
	if err == nil {
		return nil
	}
	f, ok := errors.AsType[*failure](err)
	if !ok {
		f = g.blame(ErrGaveUp, fmt.Sprintf("stopped joining (%v)", errors.Unwrap(err)), s.self.Rank)
	}
	s.conclude(entry{Failure: f}, r.failed)
	if _, first, _ := r.verdict(); first != nil {
		f = first
	}
	own := *f
	own.local = ctx.Err()
	return &own
}

// conclude adds an entry that settles the log, and waits for a moment to read the outcome.
func (s *joining) conclude(e entry, outcome <-chan struct{}) {
	ctx, cancel := withPatience(s.watching, verdictTime)
	defer cancel()
	if s.append(ctx, e) == nil {
		select {
		case <-outcome:
		case <-ctx.Done():
		}
	}
}

func (s *joining) append(ctx context.Context, e entry) error {
	data, _ := json.Marshal(e) // Its types cannot fail.
	return s.store.Append(ctx, s.config.Job, data)
}

func (s *joining) leaveStore(ctx context.Context, failed error) {
	if client, ok := s.store.(*embedded.Client); ok {
		client.Close()
	}
	if s.host == nil || failed == nil {
		return
	}
	expected := s.config.Size - 1
	if errors.Is(failed, ErrAbsent) || ctx.Err() != nil {
		expected = 0
	}
	lingering, cancel := withPatience(s.ctx, lingerTime)
	defer cancel()
	s.host.Linger(lingering, expected)
}

// waitingFor lists the ranks that hold up the join, as far as this one knows.
func (s *joining) waitingFor() []int {
	missing, known := s.roll.Load().missing()
	switch {
	case known:
		return missing
	case s.config.Store == nil && s.config.Rank != 0:
		return []int{0}
	}
	return nil
}

func (s *joining) logMissing(ctx context.Context) {
	reminders(s.config.JoinTimeout, func() {
		missing := "the store"
		if ranks := s.waitingFor(); len(ranks) > 0 {
			missing = nameRanks(ranks, plainRank)
		}
		s.config.Logger.Warn("wasmlane: waiting for ranks to join", "missing", missing, "self", s.config.Rank,
			"waited", time.Since(s.began).Round(tick), "timeout", s.config.JoinTimeout)
	}, ctx.Done())
}

func (s *joining) snapshot() core.GroupSnapshot {
	return core.GroupSnapshot{
		Name: worldName, Rank: s.config.Rank, Members: s.roll.Load().members(),
		Collective: joinKind.String(), Since: s.began, WaitingFor: s.waitingFor(),
	}
}
