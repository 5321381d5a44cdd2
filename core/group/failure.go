package group

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/wasmlane/wasmlane/internal/fault"
)

// A cause is the text of one of the package's causes, which is how that travels.
type cause string

var causes = []error{ErrAbsent, ErrDead, ErrStalled, ErrGaveUp, ErrMismatch, ErrDuplicateRank, ErrWorldSize}

func causeOf(err error) cause { return cause(err.Error()) }

// A failure is why a group has ended. The rank that finds it tells all the others.
type failure struct {
	Group string
	Cause cause
	// Ranks are numbered as in the job.
	Ranks []int
	Text  string
	// Awake says that they are stalled, yet answer questions.
	Awake bool `json:",omitempty"`
	// local is a further cause that only this rank knows.
	local error
}

func (f *failure) Error() string { return fault.Printable(string(f.Cause) + ": " + f.Text) }

func (f *failure) Is(target error) bool {
	return slices.Contains(causes, target) && causeOf(target) == f.Cause
}

func (f *failure) Unwrap() error { return f.local }

// unreliable lists the ranks that cannot be expected to take part again.
func (f *failure) unreliable() []int {
	if f.Is(ErrDead) || f.Is(ErrStalled) {
		return f.Ranks
	}
	return nil
}

// blame makes a failure whose text is what is said of some ranks of the job.
func (g *Group) blame(why error, said string, ranks ...int) *failure {
	return &failure{Group: g.name, Cause: causeOf(why), Ranks: ranks, Text: nameRanks(ranks, g.nameOf) + " " + said}
}

// nameOf gives a rank of the job the number that it has in the group.
func (g *Group) nameOf(jobRank int) string {
	switch rank := slices.Index(g.members, jobRank); rank {
	case jobRank:
		return plainRank(rank)
	case -1:
		return fmt.Sprintf("rank %d of the job", jobRank)
	default:
		return fmt.Sprintf("rank %d (rank %d of the job)", rank, jobRank)
	}
}

// lastWords is how long what a lost rank had sent may take to be read, and the news of why it left to come round.
const lastWords = 100 * time.Millisecond

// lost fails the group for the error of a connection to a member, unless another failure turns out to be the reason.
func (g *Group) lost(rank int, err error) {
	if patiently(lastWords, g.ctx.Done()) {
		return
	}
	said := "closed the group"
	if !errors.Is(err, io.EOF) {
		if network, ok := errors.AsType[*net.OpError](err); ok && network.Net == "wasmlane" {
			err = network.Err
		}
		said = fmt.Sprintf("is gone (%v)", fault.Cause(err))
	}
	if earlier := g.job.latestFailure(); earlier != nil && earlier.Group != g.name {
		said += fmt.Sprintf(", after group %s failed with %v", earlier.Group, earlier)
	}
	g.fail(g.blame(ErrDead, said, g.members[rank]))
}

// fail ends the group at every rank, unless it has ended here.
func (g *Group) fail(f *failure) {
	if g.ctx.Err() == nil {
		g.job.spread(f)
	}
}

// tellingTime bounds the wait for a neighbour to confirm that it has heard of a failure.
const tellingTime = time.Second

// spread records a failure that is new to this rank, and passes it to every rank
// that this one has an endpoint to. Those that Join opened connect the whole job.
func (j *job) spread(f *failure) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if _, known := j.failures.get(f.Group); known || j.closed {
		return
	}
	j.failures.put(f.Group, f)
	var told sync.WaitGroup
	for _, p := range j.peers {
		if len(p.endpoints) == 0 || p.loss != nil {
			continue
		}
		// Errors are dropped, since other ranks tell it too.
		q := question{Kind: hearFailure, Failure: f}
		if !f.Awake && slices.Contains(f.unreliable(), p.rank) {
			j.goroutines.Go(func() { _, _ = j.ask(j.ctx, p.rank, q) }) // in case it wakes up
		} else {
			told.Go(func() { _, _ = j.askWithin(j.ctx, tellingTime, p.rank, q) })
		}
	}
	// A process that exited before its neighbours knew why would get the blame.
	earlier, done := j.told, make(chan struct{})
	j.told = done
	j.goroutines.Go(func() {
		told.Wait()
		<-earlier
		close(done)
	})
	if g := j.groups[f.Group]; g != nil {
		g.end(f)
	}
}

// awaitTelling returns when the neighbours have heard of the failures so far.
func (j *job) awaitTelling() {
	j.mu.Lock()
	told := j.told
	j.mu.Unlock()
	<-told
}

func (j *job) failureOf(group string) *failure {
	j.mu.Lock()
	defer j.mu.Unlock()
	f, _ := j.failures.get(group)
	return f
}

func (j *job) latestFailure() *failure {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.failures.latest()
}

// Err returns why the group can no longer be used, or nil.
func (g *Group) Err() error {
	if g.ctx.Err() == nil {
		return nil
	}
	return g.ended("group")
}

func (g *Group) failure() *failure {
	f, _ := errors.AsType[*failure](context.Cause(g.ctx))
	return f
}

// ended returns the error of a call on a group that has failed or closed.
func (g *Group) ended(op string) *Error {
	g.job.awaitTelling()
	err := &Error{Op: op, Group: g.name, Err: net.ErrClosed}
	if f := g.failure(); f != nil {
		err.Err = f
		for rank, jobRank := range g.members {
			if slices.Contains(f.Ranks, jobRank) {
				err.Ranks = append(err.Ranks, rank)
			}
		}
	}
	return err
}
