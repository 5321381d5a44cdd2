package main

import (
	"github.com/wasmlane/wasmlane/bench/internal/costs"
)

// usage returns the rows of `make bench-usage`, which are published without a target.
func usage() []group {
	groups := []group{
		compare("shm", "am_lat", 8, latency, contender{tool: bareLoop, args: "ping-pong"}, 0).named("limit"),
		compare("shm", "am_bw", 8, rate, contender{tool: bareLoop, args: "ring, batch 1"}, 0).named("limit"),
		compare("shm", "am_bw --batch 32", 8, rate, contender{tool: bareLoop, args: "ring, batch 32"}, 0).named("limit"),
		cpuTime("shm", "loan_bw", ucxTagRate, mib),
	}
	for _, lane := range lanes {
		groups = append(groups, cpuTime(lane, "tag_bw", ucxTagRate, 64*kib), cpuTime(lane, "tag_bw", ucxTagRate, mib), cpuTime(lane, "put_bw", ucxPutRate, mib))
		for _, w := range costs.Workloads {
			for _, size := range w.Sizes {
				groups = append(groups, workloadRows(lane, w, size).named(w.Family))
			}
		}
	}
	return groups
}

// cpuTime has both sides move the same bytes, enough for several runs' length, because CPU time is counted in steps of 10 ms.
func cpuTime(lane, test, peer string, size int) group {
	g := compare(lane, test, size, cpuPerGiB, ucx(peer), 0)
	gibPerSecond := map[string]float64{"shm": 32, "tcp": 4}[lane]
	g[0].messages = max(32, int(gibPerSecond*runLength.Seconds()*(1<<30))/size)
	if peer == ucxTagRate {
		g = g.against("UCX at its best", ucx(ucxBest[lane]+peer))
		g[1].target = 0
	}
	return g.named("cpu")
}

func workloadRows(lane string, w costs.Workload, size int) group {
	m := bandwidth
	switch {
	case w.Trips:
		m = latency
	case w.Family == costs.Collective:
		m = meanTime
	case size < kib:
		m = rate
	}
	g := compare(lane, w.Name+",", size, m, nobody, 0)
	g[0].ours = contender{tool: workload, args: w.Name}
	if w.Beside != "" {
		g[0].peer = contender{tool: workload, args: w.Beside}
	}
	if w.Trips && w.Family == costs.Load {
		tail := g[0]
		tail.name, tail.metric = tail.name+", p99", tailLatency
		return append(g, tail)
	}
	return g
}
