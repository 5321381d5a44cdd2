package main

import (
	"cmp"
	"fmt"
	"log"
	"math/rand/v2"
	"strings"

	"github.com/docker/go-units"
)

const (
	sweepLimit = 256 * mib
	// sweepInFlight bounds window × size, because a run cannot end before its window has drained.
	sweepInFlight = 128 * mib
	// eagerBelow is a size under which UCX makes no rendezvous, so that its best setting is its default.
	eagerBelow = 128
)

// An operation is one of our tests, and UCX's like it if there is one.
type operation struct {
	test, ucx string
	metric    *metric
	windowed  bool
	// tunable says that UCX's test can make a rendezvous, which is what its best settings change.
	tunable bool
}

// operations has every test that takes a size. A loan is set beside tags, as in its row.
var operations = []operation{
	{"am_lat", "ucp_am_lat", latency, false, true},
	{"am_bw", "ucp_am_bw", bandwidth, true, true},
	{"tag_lat", "tag_lat", latency, false, true},
	{"tag_bw", "tag_bw", bandwidth, true, true},
	{"loan_bw", "tag_bw", bandwidth, true, true},
	{"put_bw", "ucp_put_bw", bandwidth, true, false},
	{"get_bw", "ucp_get", bandwidth, true, false},
	{"stream_lat", "stream_lat -r recv", latency, false, false},
	{"stream_bw", "stream_bw -r recv", bandwidth, false, false},
	{"rpc_lat", "", latency, false, false},
	{"bulk_bw", "", bandwidth, true, false},
}

// drawSweep returns a group for each lane, operation and size.
func drawSweep() (groups []group, err error) {
	for *seed == 0 {
		*seed = uint64(rand.Uint32())
	}
	sizes, err := drawSizes(*sizeRange, *seed)
	if err != nil {
		return nil, err
	}
	log.Printf("seed %d: sizes %v", *seed, sizes)
	for _, lane := range lanes {
		first := 0
		for i, op := range operations {
			// Neighbours with one peer share its runs.
			if i == 0 || op.ucx == "" || op.ucx != operations[i-1].ucx {
				first = len(groups)
				groups = append(groups, make([]group, len(sizes))...)
			}
			for j, size := range sizes {
				groups[first+j] = append(groups[first+j], op.rows(lane, size)...)
			}
		}
	}
	return groups, nil
}

func (op operation) rows(lane string, size int) group {
	g := compare(lane, op.test, size, op.metric, nobody, 0)
	window, peer := windowFor(size), "-t "+op.ucx
	if op.windowed {
		g[0].ours.args += fmt.Sprint(" --window ", window)
	}
	if op.ucx == "" {
		return g
	}
	if !op.metric.lowerIsBetter {
		peer += fmt.Sprint(" -O ", window)
	}
	g[0].peer, g[0].target = ucx(peer), 1
	if op.tunable && size >= eagerBelow {
		return g.against("UCX at its best", ucx(ucxBest[lane]+peer))
	}
	return g
}

func windowFor(size int) int { return min(32, max(2, sweepInFlight/size)) }

// drawSizes draws a size from each power of two up to the next, within a range. A seed gives the same sizes in any range that holds them whole.
func drawSizes(span string, seed uint64) (sizes []int, err error) {
	first, last, isRange := strings.Cut(cmp.Or(strings.TrimSpace(span), "1-256m"), "-")
	if !isRange {
		last = first
	}
	from, fromErr := units.RAMInBytes(strings.TrimSpace(first))
	to, toErr := units.RAMInBytes(strings.TrimSpace(last))
	if fromErr != nil || toErr != nil || from < 1 || from > to || to > sweepLimit {
		return nil, fmt.Errorf("-sizes is %q: want a size or a rising range from 1 to 256m, such as 1k-64k", span)
	}
	if from == to {
		return []int{int(from)}, nil
	}
	for power := int64(1); power < to; power *= 2 {
		if low, high := max(power, from), min(2*power, to); low < high {
			sizes = append(sizes, int(low+rand.New(rand.NewPCG(seed, uint64(power))).Int64N(high-low)))
		}
	}
	return sizes, nil
}
