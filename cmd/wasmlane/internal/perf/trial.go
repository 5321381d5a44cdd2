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
	size int
	// id is the server's handler for this trial's messages.
	id core.HandlerID
	// replies takes whatever the test's server half sends back.
	replies sink
}

// measure runs the warm-up and the timed phase.
func (t *trial) measure(ctx context.Context) (result, error) {
	if err := t.begin(ctx); err != nil {
		return result{}, err
	}
	client := tests[t.test].client(t)
	warmUp, timed := newPhase(t.quota.tenth()), newPhase(t.quota)
	runtime.GC() // The previous size's buffers go now, and not while the clock runs.

	// A phase lasts until the receiver has confirmed it.
	run := func(p *phase) (pattern.Tally, error) {
		p.start = time.Now()
		if err := client(ctx, p); err != nil {
			return pattern.Tally{}, err
		}
		return confirm.Ask(ctx, t.node, t.ep, struct{}{})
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
	sent := warmUp.sent + timed.sent
	faults := total.Faults(sent)
	if t.replies.Received > 0 {
		faults += t.replies.Faults(sent)
	}
	return result{
		Test: t.test, Lane: lane.Kind, Size: t.size,
		P50: timed.times.micros(0.5), P99: timed.times.micros(0.99),
		Messages: rate, MiB: rate * float64(t.size) / (1 << 20),
		Errors: faults,
	}, nil
}

func (t *trial) begin(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	asked := spec{Test: t.test, Size: t.size, Senders: t.senders, Verify: t.verify}
	t.replies = newSink(asked)
	t.id, err = begin.Ask(ctx, t.node, t.ep, asked)
	if errors.Is(err, core.ErrUnknownHandler) || errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("the peer does not answer as `wasmlane perf serve` would: %w", err)
	}
	return err
}

// busiestLane returns the lane that sent the most between two snapshots.
func busiestLane(before, after core.EndpointSnapshot) (busiest core.LaneSnapshot) {
	earlier := map[string]uint64{}
	for _, lane := range before.Lanes {
		earlier[lane.Name] = lane.BytesSent
	}
	var most uint64
	for _, lane := range after.Lanes {
		if sent := lane.BytesSent - earlier[lane.Name]; sent > most {
			most, busiest = sent, lane
		}
	}
	return busiest
}
