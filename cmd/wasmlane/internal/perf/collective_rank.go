package perf

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/terminal"
	"github.com/wasmlane/wasmlane/core"
	"github.com/wasmlane/wasmlane/core/group"
)

// runRank joins the job that the environment describes, and measures each size. Rank 0 reports.
func runRank(ctx context.Context, o options, c collective) error {
	node, err := o.open(ctx, "", nil)
	if err != nil {
		return err
	}
	defer node.Close()
	defer o.profile.stop()
	g, err := group.Join(ctx, group.Config{Node: node})
	if err != nil {
		return err
	}
	defer g.Close()
	if need := uint64(slices.Max(o.sizes)) * uint64(g.Size()); c.perRank && need > maxBuffers {
		return fmt.Errorf("the result would take %s and the limit is %s: lower --size", humanize.IBytes(need), humanize.IBytes(maxBuffers))
	}

	out, status := report{to: io.Discard}, func(string) {}
	if g.Rank() == 0 {
		out, status = report{to: os.Stdout, json: o.json}, terminal.NewScreen(os.Stderr).Status
	}
	var wrong uint64
	for i, size := range o.sizes {
		status(fmt.Sprintf("%s %s (%d of %d)", o.Test, humanize.IBytes(uint64(size)), i+1, len(o.sizes)))
		o.Size = size
		row, err := (&rankTrial{options: o, group: g, operation: c.prepare(g, o.spec)}).measure(ctx)
		status("")
		if err != nil {
			return fmt.Errorf("%s of %d bytes: %w", o.Test, size, err)
		}
		if err := out.add(row); err != nil {
			return err
		}
		wrong += row.Errors
	}
	if wrong > 0 {
		return fmt.Errorf("wrong results: %d", wrong)
	}
	return nil
}

// A rankTrial is one rank's side of one collective at one size.
type rankTrial struct {
	options
	group        *group.Group
	operation    operation
	calls, wrong uint64
}

func (t *rankTrial) measure(ctx context.Context) (result, error) {
	runtime.GC() // The previous size's buffers go now, and not while the clock runs.
	// The first call opens the endpoints that this size needs.
	if err := t.run(ctx, newPhase(quota{messages: 1})); err != nil {
		return result{}, err
	}
	awaitPlans(ctx, t.group.Node())
	if err := t.run(ctx, newPhase(t.quota.tenth())); err != nil {
		return result{}, err
	}
	timed := newPhase(t.quota)
	if err := t.run(ctx, timed); err != nil {
		return result{}, err
	}
	rate := float64(timed.sent.Load()) / timed.now().Seconds()
	lane := orderedKinds(t.group.Node())

	slowest, wrong := []float64{timed.times.micros(0.5), timed.times.micros(0.99)}, []uint64{t.wrong}
	if err := group.Allreduce(ctx, t.group, slowest, slowest, group.Max); err != nil {
		return result{}, err
	}
	err := group.Allreduce(ctx, t.group, wrong, wrong, group.Sum)
	return result{
		Test: t.Test, Lane: lane, Size: t.Size, P50: slowest[0], P99: slowest[1],
		Messages: rate, MiB: rate * float64(t.Size) / (1 << 20), Errors: wrong[0],
	}, err
}

// run makes a phase's calls in stretches, on whose length the ranks agree. The
// last agreement also confirms that every rank has finished.
func (t *rankTrial) run(ctx context.Context, p *phase) error {
	if err := t.group.Barrier(ctx); err != nil {
		return err
	}
	p.start = time.Now()
	for {
		stretch := []int64{int64(nextStretch(p))}
		if err := group.Allreduce(ctx, t.group, stretch, stretch, group.Min); err != nil || stretch[0] == 0 {
			return err
		}
		before := p.now()
		for range stretch[0] {
			right, err := t.operation(ctx, t.calls)
			if err != nil {
				return err
			}
			if t.calls++; !right {
				t.wrong++
			}
			now := p.now()
			p.times.record(now-before, 1)
			before = now
		}
		p.sent.Add(uint64(stretch[0]))
		if err := ctx.Err(); err != nil { // A call that never waits need not look.
			return err
		}
	}
}

// nextStretch is how many calls this rank would make before it thinks again.
func nextStretch(p *phase) int {
	const longest = 1 << 14
	done, elapsed := int(p.sent.Load()), p.now()
	switch {
	case done == 0:
		return 1
	case elapsed >= p.duration:
		return 0
	}
	thatFit := float64(done)*float64(p.duration-elapsed)/float64(elapsed+1) + 1
	return min(p.messages-done, int(min(thatFit, float64(8*done), longest)))
}

// orderedKinds names the kinds of lane that a node's endpoints send on, such as "shm+tcp". The
// lanes' counters would not tell: ranks that share memory compute on it in place.
func orderedKinds(node *core.Node) string {
	kinds := map[string]bool{}
	for _, ep := range node.Endpoints() {
		s := ep.Snapshot()
		for _, lane := range s.Lanes {
			if lane.Name == s.Plan.Ordered {
				kinds[lane.Kind] = true
			}
		}
	}
	return cmp.Or(strings.Join(slices.Sorted(maps.Keys(kinds)), "+"), "none")
}

// awaitPlans returns once no endpoint has a lane on trial or a new plan.
func awaitPlans(ctx context.Context, node *core.Node) {
	ctx, cancel := context.WithTimeout(ctx, patience) // The other ranks wait meanwhile, and have a timeout.
	defer cancel()
	unsettled := func(ep *core.Endpoint) bool {
		s := ep.Snapshot()
		return time.Since(s.PlannedAt) < quiet ||
			slices.ContainsFunc(s.Lanes, func(lane core.LaneSnapshot) bool { return lane.State == core.LaneProbing })
	}
	for ctx.Err() == nil && slices.ContainsFunc(node.Endpoints(), unsettled) {
		time.Sleep(quiet)
	}
}
