package group

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/wasmlane/wasmlane/core"
)

// activity is how a collective shows its progress to other goroutines, at the cost of a store for each step.
type activity struct {
	// call holds the number of completed collectives, above the kind of the one under way.
	call atomic.Uint64
	// step holds a count of steps, above the rank that the last was with.
	step atomic.Uint64
}

const (
	kindBits = 8
	rankBits = 24
)

func (a *activity) enter(k kind) { a.call.Store(a.call.Load() | uint64(k)) }

func (a *activity) turnTo(rank int) {
	a.step.Store((a.step.Load()>>rankBits+1)<<rankBits | uint64(rank))
}

func (a *activity) leave(completed bool) {
	count := a.call.Load() >> kindBits
	if completed {
		count++
	}
	a.call.Store(count << kindBits)
}

// A mark is activity at one moment. If two are equal, nothing moved between them.
type mark struct{ call, step uint64 }

func (a *activity) mark() mark { return mark{a.call.Load(), a.step.Load()} }

// kind is zero between collectives.
func (m mark) kind() kind { return kind(m.call) }

func (m mark) partner() int { return int(m.step & (1<<rankBits - 1)) }

// A delay is what the watchdog knows of a group.
type delay struct {
	// seen is the mark at the last tick, and entered the first tick in its collective.
	seen    mark
	entered time.Time
	// stuck says that the tick before had the same mark, in a collective.
	stuck bool
	// suspect is the latest finding on that.
	suspect *suspect
}

// stuckOn returns the job's number for the rank that this one has waited for, for a tick
// or more. The watchdog may be late, so if it has not seen that, this watches for a tick itself.
func (g *Group) stuckOn(ctx context.Context) (rank int, stuck bool) {
	at := g.activity.mark()
	if at.kind() == 0 {
		return 0, false
	}
	g.mu.Lock()
	known := g.delay.stuck && g.delay.seen == at
	g.mu.Unlock()
	return g.members[at.partner()], known || !patiently(tick, ctx.Done()) && g.activity.mark() == at
}

func (g *Group) snapshot() core.GroupSnapshot {
	now := g.activity.mark()
	s := core.GroupSnapshot{Name: g.name, Rank: g.rank, Completed: now.call >> kindBits, Collective: now.kind().String()}
	g.mu.Lock()
	delay := g.delay
	g.mu.Unlock()
	if now.kind() != 0 {
		if s.Since = time.Now(); delay.seen.call == now.call {
			s.Since = delay.entered
		}
	}
	stuck := delay.stuck && delay.seen == now
	for rank, jobRank := range g.members {
		s.Members = append(s.Members, core.GroupMember{Address: printable(g.job.claims[jobRank].Address), Endpoint: g.job.endpointID(jobRank)})
		if stuck && delay.suspect.includes(jobRank) {
			s.WaitingFor = append(s.WaitingFor, rank)
		}
	}
	if stuck && s.WaitingFor == nil {
		s.WaitingFor = []int{now.partner()}
	}
	if f := g.failure(); f != nil {
		s.Failure = f.Error()
	}
	return s
}

// A mailWait is a call of Send or Recv that is under way.
type mailWait struct {
	group *Group
	op    mailOp
	// peer is numbered as in the job.
	peer   int
	lasted time.Duration
}

func (g *Group) mailWaits() (waits []mailWait) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for rank, box := range g.mailboxes {
		for op, s := range map[mailOp]*mailStream{sendOp: &box.out, receiveOp: &box.in} {
			if began := s.began.Load(); began != 0 {
				waits = append(waits, mailWait{g, op, g.members[rank], time.Since(g.job.born) - time.Duration(began)})
			}
		}
	}
	return waits
}
