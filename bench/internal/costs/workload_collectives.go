package costs

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/wasmlane/wasmlane/core"
	"github.com/wasmlane/wasmlane/core/group"
	"github.com/wasmlane/wasmlane/core/typed"
)

// ranks is the size of the group: this process, which is the root, and the peer.
const ranks = 2

// A collective makes one rank's call. The row's size is that of one, and each of the others has one for every rank.
type collective struct {
	name string
	call func(ctx context.Context, g *group.Group, b operands) error
}

type operands struct{ one, all, allAgain []float32 }

const barrier = "Barrier"

var collectiveCalls = []collective{
	{barrier, func(ctx context.Context, g *group.Group, _ operands) error { return g.Barrier(ctx) }},
	{"Broadcast", func(ctx context.Context, g *group.Group, b operands) error { return group.Broadcast(ctx, g, b.one, 0) }},
	{"Reduce", func(ctx context.Context, g *group.Group, b operands) error {
		return group.Reduce(ctx, g, b.all[:len(b.one)], b.one, group.Sum, 0)
	}},
	{"ReduceScatter", func(ctx context.Context, g *group.Group, b operands) error {
		return group.ReduceScatter(ctx, g, b.one, b.all, group.Sum)
	}},
	{"Gather", func(ctx context.Context, g *group.Group, b operands) error {
		return group.Gather(ctx, g, b.all, b.one, 0)
	}},
	{"Scatter", func(ctx context.Context, g *group.Group, b operands) error {
		return group.Scatter(ctx, g, b.one, b.all, 0)
	}},
	{"Allgather", func(ctx context.Context, g *group.Group, b operands) error {
		return group.Allgather(ctx, g, b.all, b.one)
	}},
	{"AllToAll", func(ctx context.Context, g *group.Group, b operands) error {
		return group.AllToAll(ctx, g, b.allAgain, b.all)
	}},
}

// A collectiveOrder asks a rank for a collective, over and over.
type collectiveOrder struct {
	Index, Size int
	Length      time.Duration
}

var (
	joinGroup     = typed.Method[string, struct{}]{Name: "join"}
	runCollective = typed.Method[collectiveOrder, struct{}]{Name: "collective"}
)

func collectives() (all []Workload) {
	for i, c := range collectiveCalls {
		sizes := smallAndLarge
		if c.name == barrier {
			sizes = []int{0}
		}
		all = append(all, Workload{Family: Collective, Name: c.name + " of 2 ranks", Sizes: sizes, run: func(t trial) (Timing, error) {
			order := collectiveOrder{i, len(t.payload), t.length}
			var peer errgroup.Group
			peer.Go(func() error {
				_, err := runCollective.Call(t.ctx, t.ep, order)
				return err
			})
			timing, err := order.carryOut(t.ctx, t.group)
			return timing, errors.Join(err, peer.Wait())
		}})
	}
	return all
}

// carryOut goes in stretches, whose length the root broadcasts. A barrier after each confirms that both ranks are through it.
func (o collectiveOrder) carryOut(ctx context.Context, g *group.Group) (timing Timing, err error) {
	filled := func(parts int) []float32 { return slices.Repeat([]float32{1}, parts*o.Size/4) }
	call, buffers := collectiveCalls[o.Index].call, operands{filled(1), filled(ranks), filled(ranks)}
	count := []int64{1}
	stretch := func(n int) error {
		count[0] = int64(n)
		if err := group.Broadcast(ctx, g, count, 0); err != nil {
			return err
		}
		if err := repeat(int(count[0]), func() error { return call(ctx, g, buffers) }); err != nil {
			return err
		}
		return g.Barrier(ctx)
	}
	if g.Rank() != 0 {
		for err == nil && count[0] > 0 {
			err = stretch(0)
		}
		return timing, err
	}
	if err := stretch(1); err != nil { // The peer has made its buffers too.
		return timing, err
	}
	start := time.Now()
	done, err := keepUp(o.Length, o.Length/20, stretch)
	if timing = perSecond(done, start); err == nil {
		err = stretch(0)
	}
	return timing, err
}

func joinAs(ctx context.Context, node *core.Node, rank int, master string) (*group.Group, error) {
	return group.Join(ctx, group.Config{Node: node, Rank: rank, Size: ranks, Master: master, Logger: slog.New(slog.DiscardHandler)})
}

func serveCollectives(node *core.Node) {
	var joined atomic.Pointer[group.Group]
	joinGroup.Handle(node, func(ctx context.Context, _ core.Call, master string) (struct{}, error) {
		g, err := joinAs(ctx, node, 1, master)
		joined.Store(g)
		return struct{}{}, err
	})
	runCollective.Handle(node, func(ctx context.Context, _ core.Call, order collectiveOrder) (struct{}, error) {
		_, err := order.carryOut(ctx, joined.Load())
		return struct{}{}, err
	})
}

func (l *lab) formGroup(r *rig, lane string) error {
	master, err := freeMaster()
	if err != nil {
		return err
	}
	var peer errgroup.Group
	peer.Go(func() error {
		_, err := joinGroup.Call(l.ctx, r.ep, master)
		return err
	})
	if r.group, err = joinAs(l.ctx, r.node, 0, master); err == nil {
		l.onClear(func() {
			r.peer.Stop() // Otherwise closing would wait for it to close too.
			r.group.Close()
		})
	}
	if err := errors.Join(err, peer.Wait()); err != nil {
		return err
	}
	return l.until("the group's lanes to settle", func() bool {
		return !slices.ContainsFunc(r.node.Endpoints(), func(ep *core.Endpoint) bool { return !settled(ep) || !uses(ep, lane) })
	})
}
