package main

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"
)

// A setting is what both sides of a comparison have in common.
type setting struct {
	metric *metric
	size   int
	// lane is enforced on Wasmlane and UCX.
	lane string
	// ranks is the size of a collective's job, and otherwise 0.
	ranks int
	// messages, if set, ends a resident's run in place of the duration.
	messages int
}

// A row compares one of our measurements with a peer's.
type row struct {
	setting
	name       string
	ours, peer contender
	// target is the least ratio that meets the target, or 0 for a row that is only published.
	target float64
}

// A group is a row and its variants, which have one setting and share their runs.
type group []row

const (
	kib = 1 << 10
	mib = 1 << 20
)

// The peers' tests. Rates have our default window.
const (
	ucxTagRate = "-t tag_bw -O 32"
	ucxAMRate  = "-t ucp_am_bw -O 32"
	ucxPutRate = "-t ucp_put_bw -O 32"
)

var lanes = []string{"shm", "tcp"}

// ucxBest holds the setting with which UCX is fastest on each lane.
var ucxBest = map[string]string{"shm": "UCX_RNDV_THRESH=inf ", "tcp": "UCX_RNDV_SCHEME=put_zcopy "}

var comparisons = []group{
	compare("shm", "am_lat", 8, latency, ucx("-t ucp_am_lat -M multi"), 1).against("single-threaded UCX", ucx("-t ucp_am_lat")),
	compare("shm", "am_bw", 8, rate, ucx(ucxAMRate+" -M multi"), 2),
	compare("shm", "am_bw --batch 32", 8, rate, ucx(ucxAMRate), 3),
	compare("shm", "tag_lat", 8, latency, ucx("-t tag_lat -M multi"), 1),
	shmTagRate(kib, 2),
	shmTagRate(8*kib, 2),
	shmTagRate(64*kib, 1.3),
	shmTagRate(mib, 1.5),
	shmTagRate(16*mib, 1.5),
	compare("shm", "loan_bw", mib, bandwidth, ucx(ucxTagRate), 2.5).with("--cold"),
	compare("shm", "put_bw", mib, bandwidth, ucx(ucxPutRate), 1).with("--cold"),
	compare("shm", "get_bw", mib, bandwidth, ucx("-t ucp_get -O 32"), 1).with("--cold"),
	compare("shm", "fadd", 8, rate, ucx("-t ucp_fadd -O 32"), 1),
	compare("tcp", "am_lat", 8, latency, ucx("-t ucp_am_lat"), 1).with("--encrypt"),
	compare("tcp", "am_bw", 8, rate, ucx(ucxAMRate), 20).with("--encrypt"),
	tcpTagRate(64 * kib),
	tcpTagRate(mib),
	compare("tcp", "put_bw", mib, bandwidth, ucx(ucxPutRate), 1).with("--cold", "--encrypt"),
	compare("shm", "rpc_lat", 64, latency, inGo("grpc_lat"), 50),
	compare("tcp", "rpc_lat", 64, latency, inGo("grpc_lat"), 5).with("--encrypt"),
	compare("shm", "stream_bw", 64*kib, bandwidth, inGo("socket_bw"), 3).with("--cold"),
	compare("shm", "stream_lat", 64, latency, inGo("socket_lat"), 5),
	allreduce("shm", 2, 8, latency, mpi("--bind-to core"), 1),
	allreduce("shm", 2, mib, latency, mpi("--bind-to core"), 2),
	allreduce("shm", 2, 16*mib, latency, mpi("--bind-to core"), 2),
	crowdedAllreduce(8),
	crowdedAllreduce(mib),
	allreduce("tcp", 2, 8, latency, mpi("--bind-to core"), 0),
	allreduce("tcp", 2, 128*kib, latency, mpi("--bind-to core"), 0),
	allreduce("tcp", 2, mib, latency, mpi("--bind-to core"), 0),
	allreduce("tcp", 2, 16*mib, latency, mpi("--bind-to core"), 0),
}

// inGuest holds the rows of `make bench-verbs`. The peer uses one device, and so does the row with the target.
var inGuest = []group{
	onSoftRoCE("put_bw", "ib_write_bw", 64*kib, 0.8),
	onSoftRoCE("get_bw", "ib_read_bw", 64*kib, 0),
	onSoftRoCE("tag_bw", "ib_read_bw", mib, 0),
}

func onSoftRoCE(test, peer string, size int, target float64) group {
	g := compare("verbs", test, size, slowBandwidth, contender{tool: perftest, args: peer + " -d rxe0 -x 1 -t 32"}, target)
	both := g[0]
	both.name, both.target = both.name+", ours on two devices", 0
	g[0].ours = g[0].ours.runUnder("env WASMLANE_VERBS_DEVICES=rxe0")
	return append(g, both)
}

// scaling holds the costs that are a ratio of two runs.
var scaling = []group{
	manySenders("shm"),
	manySenders("tcp"),
	confined("both processes on one core", "taskset -c 0"),
	confined("GOMAXPROCS=1", "env GOMAXPROCS=1"),
}

func shmTagRate(size int, target float64) group {
	return compare("shm", "tag_bw", size, bandwidth, ucx(ucxTagRate), target).
		against("UCX at its best", ucx(ucxBest["shm"]+ucxTagRate)).with("--cold")
}

func tcpTagRate(size int) group {
	return compare("tcp", "tag_bw", size, bandwidth, ucx(ucxTagRate), 2).
		against("UCX at its best", ucx(ucxBest["tcp"]+ucxTagRate)).with("--cold", "--encrypt")
}

func allreduce(lane string, ranks, size int, m *metric, peer contender, target float64) group {
	g := compare(lane, "allreduce", size, m, peer, target)
	g[0].ranks, g[0].name = ranks, fmt.Sprintf("%s, %d ranks", g[0].name, ranks)
	return g
}

// crowdedAllreduce compares means, because a median would hide the calls that waited for a core.
func crowdedAllreduce(size int) group {
	const twoCores = "taskset -c 0,1"
	g := allreduce("shm", 8, size, meanTime, mpi("--oversubscribe --bind-to none --mca mpi_yield_when_idle 1").runUnder(twoCores), 1)
	g[0].ours, g[0].name = g[0].ours.runUnder(twoCores), g[0].name+" on 2 cores, mean"
	return g
}

func manySenders(lane string) group {
	eight := compare(lane, "am_bw --senders 8", 8, rate, ours("am_bw"), 0.5)
	return append(eight, compare(lane, "am_bw --senders 64", 8, rate, ours("am_bw"), 0.5)...).named("cost")
}

// confined allows 1.25 times the latency of a socket under the same command.
func confined(name, command string) group {
	var g group
	for _, test := range []string{"am_lat", "tag_lat"} {
		r := compare("shm", test, 8, latency, inGo("socket_lat").runUnder(command), 1/1.25)[0]
		r.ours, r.name = r.ours.runUnder(command), r.name+", "+name
		g = append(g, r)
	}
	return g.named("cost")
}

func compare(lane, test string, size int, m *metric, peer contender, target float64) group {
	name := fmt.Sprintf("%s %s %s", lane, test, sizeName(size))
	return group{{setting{metric: m, size: size, lane: lane}, name, ours(test), peer, target}}
}

func sizeName(size int) string { return strings.Replace(humanize.IBytes(uint64(size)), ".0", "", 1) }

// against adds a second peer, than which we must be no slower.
func (g group) against(name string, peer contender) group {
	r := g[0]
	r.name, r.peer, r.target = r.name+", "+name, peer, 1
	return append(g, r)
}

// with adds a row for each of our options. The peer's side stays as it is, so they have no target.
func (g group) with(options ...string) group {
	for _, option := range options {
		r := g[0]
		r.name, r.ours, r.target = r.name+", ours "+option, ours(r.ours.args+" "+option), 0
		g = append(g, r)
	}
	return g
}

// named puts a family before each row's name.
func (g group) named(family string) group {
	for i := range g {
		g[i].name = family + ": " + g[i].name
	}
	return g
}

// A sample is what one run of a contender measured.
type sample struct {
	medianMicros, p99Micros, messagesPerSecond float64
	// cpuMicros is both processes' CPU time for each message, in a run with a fixed count.
	cpuMicros float64
}

// A metric is the figure that a row takes from a sample.
type metric struct {
	unit          string
	lowerIsBetter bool
	of            func(s sample, size int) float64
}

var (
	latency       = &metric{"µs", true, func(s sample, _ int) float64 { return s.medianMicros }}
	tailLatency   = &metric{"µs", true, func(s sample, _ int) float64 { return s.p99Micros }}
	cpuPerGiB     = &metric{"ms/GiB", true, func(s sample, size int) float64 { return s.cpuMicros / 1e3 * (1 << 30) / float64(size) }}
	meanTime      = &metric{"µs", true, func(s sample, _ int) float64 { return 1e6 / s.messagesPerSecond }}
	rate          = &metric{"M/s", false, func(s sample, _ int) float64 { return s.messagesPerSecond / 1e6 }}
	slowBandwidth = &metric{"MiB/s", false, func(s sample, size int) float64 { return s.messagesPerSecond * float64(size) / mib }}
	bandwidth     = &metric{"GiB/s", false, func(s sample, size int) float64 { return s.messagesPerSecond * float64(size) / (1 << 30) }}
)
