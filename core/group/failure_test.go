package group

import (
	"context"
	"errors"
	"fmt"
	"net"
	"runtime"
	"slices"
	"testing"
	"time"
)

// apart gives each rank a host of its own, so that most are not each other's neighbours.
func apart(c *Config) {
	if runtime.GOOS == "linux" {
		c.Listen = fmt.Sprint("127.0.0.", 1+c.Rank)
	}
}

func timeout(d time.Duration) func(*Config) { return func(c *Config) { c.CollectiveTimeout = d } }

func barriers(ctx context.Context, groups []*Group) []error {
	return each(groups, func(g *Group) error { return g.Barrier(ctx) })
}

func TestCallsThatDifferFailEveryRank(t *testing.T) {
	ctx := soon(t)
	sum := func(length int) func(*Group) error {
		return func(g *Group) error { return Allreduce(ctx, g, make([]float32, length), make([]float32, length), Sum) }
	}
	broadcast := func(length, root int) func(*Group) error {
		return func(g *Group) error { return Broadcast(ctx, g, make([]byte, length), root) }
	}
	cases := map[string][2]func(*Group) error{
		"barrier":                                {sum(1), func(g *Group) error { return g.Barrier(ctx) }},
		"allreduce(float32, length 2, sum)":      {sum(1), sum(2)},
		"allreduce(float32, length 100000, sum)": {sum(1), sum(100000)},
		"allreduce(float32, length 100001, sum)": {sum(100000), sum(100001)},
		"allreduce(float32, length 1, max)":      {sum(1), func(g *Group) error { return Allreduce(ctx, g, []float32{0}, []float32{0}, Max) }},
		"allreduce(int32, length 1, sum)":        {sum(1), func(g *Group) error { return Allreduce(ctx, g, []int32{0}, []int32{0}, Sum) }},
		"broadcast(uint8, length 1, root 1)":     {broadcast(1, 0), broadcast(1, 1)},
		"broadcast(uint8, length 99999, root 1)": {sum(5000), broadcast(99999, 1)},
	}
	for _, world := range [][]*Group{newWorld(t, 2), newWorld(t, 5), newWorld(t, 5, apart, overTCP(t))} {
		for odd, calls := range cases {
			dups := derive(t, world, func(g *Group) (*Group, error) { return g.Dup(ctx) })
			for _, err := range each(dups, func(g *Group) error {
				if g.Rank() == 1 {
					return calls[1](g)
				}
				return calls[0](g)
			}) {
				wantError(t, err, ErrMismatch, "rank 1 called "+odd)
			}
		}
	}
}

func TestASnapshotShowsWhoIsWaitedFor(t *testing.T) {
	t.Parallel()
	world := newWorld(t, 8, apart)
	errs := make(chan []error, 1)
	go func() { errs <- barriers(soon(t), without(world, 5)) }()
	// Rank 2 is three hops from rank 5.
	eventually(t, "a snapshot to show who is waited for", func() bool {
		s := world[2].Node().Snapshot().Groups[0]
		return s.Collective == "barrier" && s.Completed == 1 && !s.Since.IsZero() && slices.Equal(s.WaitingFor, []int{5})
	})
	must(t, world[5].Barrier(soon(t)))
	must(t, errors.Join(<-errs...))
}

func TestAllNameTheRankThatHasNotCalled(t *testing.T) {
	t.Parallel()
	var book logBook
	world := newWorld(t, 8, apart, timeout(3*time.Second), book.attach)
	for _, err := range barriers(soon(t), without(world, 5)) {
		wantBlame(t, err, ErrStalled, 5)
	}
	book.await(t, `by="rank 5 has not called barrier in group world"`)
	wantBlame(t, world[5].Barrier(soon(t)), ErrStalled, 5)
	wantNamed(t, world[0].Node().Snapshot().Groups[0].Failure, 5)
}

func TestACallersDeadlineNamesTheCulpritToo(t *testing.T) {
	t.Parallel()
	callers := without(newWorld(t, 4, apart), 3)
	for _, err := range barriers(deadlineOnce(t, waiting(callers...)), callers) {
		wantBlame(t, err, ErrStalled, 3)
		wantError(t, err, context.DeadlineExceeded, "has not called")
	}
}

func TestADeadlineBeforeTheWatchdogLooksNamesTheCulpritToo(t *testing.T) {
	t.Parallel()
	g := newWorld(t, 2)[0]
	wantBlame(t, g.Barrier(deadlineOnce(t, func() bool { return g.snapshot().Collective != "" })), ErrStalled, 1)
}

func TestTheCulpritMayBeInAnotherGroup(t *testing.T) {
	t.Parallel()
	world := newWorld(t, 3)
	pair := derive(t, world, func(g *Group) (*Group, error) { return g.Split(soon(t), g.Rank()/2, 0) })
	other := derive(t, world, func(g *Group) (*Group, error) { return g.Split(soon(t), min(g.Rank(), 1), 0) })
	go func() { _ = other[1].Barrier(context.Background()) }() // It waits for rank 2 until the test ends.
	wantError(t, pair[0].Barrier(deadlineOnce(t, waiting(pair[0], other[1]))), ErrStalled, "rank 2 of the job has not called barrier in group "+other[1].Name())
}

func TestGroupsThatWaitForEachOther(t *testing.T) {
	t.Parallel()
	world := newWorld(t, 2, timeout(3*time.Second))
	dups := derive(t, world, func(g *Group) (*Group, error) { return g.Dup(soon(t)) })
	// The first to fail may be taken by the second for a rank that has not called.
	wantError(t, errors.Join(barriers(soon(t), []*Group{world[0], dups[1]})...), ErrMismatch, "rank 0 and rank 1 wait for each other in different groups")
}

func TestASlowRankIsNoFailure(t *testing.T) {
	t.Parallel()
	all(t, newWorld(t, 3), func(g *Group) error {
		time.Sleep(time.Duration(g.Rank()) * 400 * time.Millisecond)
		return checkSum(soon(t), g, 3)
	})
}

func TestCancellingFailsTheGroupAndShrinkRenewsIt(t *testing.T) {
	world := newWorld(t, 3)
	ctx, cancel := context.WithCancel(soon(t))
	go func() {
		defer cancel()
		eventually(t, "the barrier", func() bool { return world[1].snapshot().Collective != "" })
	}()
	wantError(t, world[1].Barrier(ctx), context.Canceled, "rank 1 left the collective")
	for _, err := range barriers(soon(t), world) {
		wantBlame(t, err, ErrGaveUp, 1)
	}
	renewed := derive(t, world, func(g *Group) (*Group, error) { return g.Shrink(soon(t)) })
	all(t, renewed, func(g *Group) error { return checkSum(soon(t), g, 3) })
}

func TestAContextThatEndsBetweenCollectivesHarmsNothing(t *testing.T) {
	all(t, newWorld(t, 2), func(g *Group) error {
		for range 300 {
			ctx, cancel := context.WithCancel(context.Background())
			err := g.Barrier(ctx)
			if cancel(); err != nil {
				return err
			}
			wantError(t, g.Barrier(ctx), context.Canceled, "barrier")
		}
		return nil
	})
}

func TestShrinkLeavesOutAllWhoLeftOrStayAway(t *testing.T) {
	t.Parallel()
	world := newWorld(t, 6, timeout(3*time.Second))
	all(t, []*Group{world[0], world[4]}, (*Group).Close)
	rest := []*Group{world[1], world[2], world[5]}
	for _, err := range barriers(soon(t), rest) {
		wantBlame(t, err, ErrDead, 0)
	}
	smaller := derive(t, rest, func(g *Group) (*Group, error) { return g.Shrink(soon(t)) })
	all(t, smaller, func(g *Group) error { return checkSum(soon(t), g, 1+2+5) })
	_, err := world[3].Shrink(soon(t))
	wantError(t, err, ErrLeftOut, "went on with 3 ranks")
}

func TestCloseEndsACollective(t *testing.T) {
	world := newWorld(t, 2)
	ended := make(chan error)
	go func() { ended <- world[0].Barrier(soon(t)) }()
	eventually(t, "the barrier", func() bool { return world[0].snapshot().Collective != "" })
	wantError(t, world[0].Barrier(soon(t)), ErrArgument, "another collective is under way")
	must(t, world[0].Close())
	wantError(t, <-ended, net.ErrClosed, "barrier")
	wantError(t, world[0].Err(), net.ErrClosed, "world")
	_, err := world[0].Shrink(soon(t))
	wantError(t, err, net.ErrClosed, "shrink")
}

func TestBadArgumentsLeaveTheGroupUnharmed(t *testing.T) {
	all(t, newWorld(t, 2), func(g *Group) error {
		ctx, data := soon(t), make([]int32, 8)
		_, selfReceive := g.Recv(ctx, g.Rank(), nil)
		for text, err := range map[string]error{
			"the length of dst is 3, and must be 4": Allreduce(ctx, g, data[:3], data[4:], Sum),
			"the length of src is 5, and must be 4": ReduceScatter(ctx, g, data[:2], data[3:], Sum),
			"overlap":                               Allreduce(ctx, g, data[:4], data[1:5], Sum),
			"operator 9 is not":                     Allreduce(ctx, g, data, data, 9),
			"operator 0 is not":                     Reduce(ctx, g, data, data, 0, 0),
			"the root is 2":                         Broadcast(ctx, g, data, 2),
			"cannot share evenly":                   AllToAll(ctx, g, data[:3], data[:3]),
			"-1 is not another rank":                g.Send(ctx, -1, nil),
			"is not another rank":                   selfReceive,
		} {
			wantError(t, err, ErrArgument, text)
		}
		return checkSum(ctx, g, 1)
	})
}
