package perf

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"time"

	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/pattern"
	"github.com/wasmlane/wasmlane/core"
)

// A trial is the client's side of one test at one size.
type trial struct {
	options
	node *core.Node
	ep   *core.Endpoint
	welcome
	// tallies count what comes back, in a test whose server does not count.
	tallies []*pattern.Tally
	// cleanups run when the trial is over.
	cleanups []func()
}

// measure runs the warm-up and the timed phase.
func (t *trial) measure(ctx context.Context) (result, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer func() {
		cancel()
		for _, cleanup := range t.cleanups {
			cleanup()
		}
	}()
	chosen, err := findTest(t.Test)
	if err == nil {
		err = t.begin(ctx)
	}
	if err != nil {
		return result{}, err
	}
	client, err := chosen.client(ctx, t)
	if err != nil {
		return result{}, err
	}
	warmUp, timed := newPhase(t.quota.tenth()), newPhase(t.quota)
	runtime.GC() // The previous size's buffers go now, and not while the clock runs.

	// A phase lasts until the receiver has confirmed it.
	run := func(p *phase) (pattern.Tally, error) {
		p.start = time.Now()
		if err := client(ctx, p); err != nil {
			return pattern.Tally{}, err
		}
		return t.tally(ctx)
	}
	warmed, err := run(warmUp)
	if err != nil {
		return result{}, err
	}
	before := t.ep.Snapshot()
	total, err := run(timed)
	if err != nil {
		return result{}, err
	}
	rate := float64(total.Received-warmed.Received) / timed.now().Seconds()

	lane := busiestLane(before, t.ep.Snapshot())
	if t.encrypt && lane.Kind == "tcp" && !lane.Encrypted {
		return result{}, errors.New("--encrypt was given, but the lane was not encrypted")
	}
	return result{
		Test: t.Test, Lane: lane.Kind, Size: t.Size,
		P50: timed.times.micros(0.5), P99: timed.times.micros(0.99),
		Messages: rate, MiB: rate * float64(t.Size) / (1 << 20),
		Errors: total.Faults(warmUp.sent.Load() + timed.sent.Load()),
	}, nil
}

func (t *trial) begin(ctx context.Context) (err error) {
	// The server touches its buffers before it answers.
	const slowestTouch = 32 << 20 // bytes a second
	ctx, cancel := context.WithTimeout(ctx, patience+time.Duration(t.Senders*t.layout().bytes()/slowestTouch)*time.Second)
	defer cancel()
	t.welcome, err = begin.Ask(ctx, t.node, t.ep, t.spec)
	if errors.Is(err, core.ErrUnknownHandler) || errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("the peer does not answer as `wasmlane perf serve` would: %w", err)
	}
	return err
}

// tally returns what has been confirmed since begin.
func (t *trial) tally(ctx context.Context) (sum pattern.Tally, err error) {
	if len(t.tallies) == 0 {
		return confirm.Ask(ctx, t.node, t.ep, struct{}{})
	}
	for _, part := range t.tallies {
		sum.Add(*part)
	}
	return sum, nil
}

// countHere returns a counter for one sender, which takes the place of the server's count.
func (t *trial) countHere(sender int) *counter {
	c := t.newCounter(sender)
	t.tallies = append(t.tallies, &c.Tally)
	return c
}

// busiestLane returns the lane that moved the most between two snapshots, either way.
// Empty accesses in place move nothing, and count for the ordered lane.
func busiestLane(before, after core.EndpointSnapshot) (busiest core.LaneSnapshot) {
	earlier := map[string]uint64{}
	for _, lane := range before.Lanes {
		earlier[lane.Name] = lane.BytesSent + lane.BytesReceived
	}
	var most uint64
	for _, lane := range after.Lanes {
		moved := lane.BytesSent + lane.BytesReceived - earlier[lane.Name]
		if moved > most || moved == most && lane.Name == after.Plan.Ordered {
			most, busiest = moved, lane
		}
	}
	return busiest
}
