package main

import (
	"context"
	"strconv"
	"strings"

	"github.com/wasmlane/wasmlane/bench/internal/bare"
	"github.com/wasmlane/wasmlane/bench/internal/costs"
)

// A keeper keeps processes from one run to the next, for the parts that have many short runs.
type keeper struct {
	residents residents
	workshop  *costs.Workshop
}

func newKeeper(ctx context.Context) keeper { return keeper{residents{}, costs.NewWorkshop(ctx)} }

func (k keeper) stop() {
	k.residents.stop()
	k.workshop.Close()
}

func (k keeper) prepare(ctx context.Context, c contender, s setting) (runner, error) {
	switch c.tool {
	case workload:
		return func(ctx context.Context) (sample, error) {
			ctx, cancel := context.WithTimeout(ctx, runLimit)
			defer cancel()
			timing, err := k.workshop.Run(ctx, c.args, s.lane, s.size, *runLength)
			return sample{medianMicros: timing.Median, p99Micros: timing.P99, messagesPerSecond: timing.PerSecond}, err
		}, nil
	case bareLoop:
		return func(context.Context) (sample, error) { return runBare(c.args) }, nil
	}
	return k.residents.prepare(ctx, c, s)
}

// runBare runs "ping-pong", or "ring, batch N".
func runBare(loop string) (sample, error) {
	count, isRing := strings.CutPrefix(loop, "ring, batch ")
	if !isRing {
		nanos, err := bare.Latency(*runLength)
		return sample{medianMicros: nanos / 1e3}, err
	}
	batch, err := strconv.ParseUint(count, 10, 64)
	if err != nil {
		return sample{}, err
	}
	perSecond, err := bare.Rate(*runLength, batch)
	return sample{messagesPerSecond: perSecond}, err
}
