//go:build linux

package main

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

func startRanks(t *testing.T, ranks int, args string) *process {
	return sleeping(t).start(slices.Concat([]string{"run", "--no-labels", "-n", strconv.Itoa(ranks), "--", binary, "perf"}, strings.Fields(args))...)
}

func TestCollectivesReportOnce(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		ranks      int
		args, lane string
		size       int
	}{
		{2, "allreduce --size 8 --iters 100 --verify", "shm", 8},
		{3, "allreduce --size 1000004 --iters 3 --verify --lane tcp", "tcp", 1000004},
		{1, "allreduce --size 1k --duration 20ms --verify", "none", 1024},
		{3, "barrier --duration 50ms", "shm", 0},
		{3, "broadcast --size 70001 --iters 20 --verify", "shm", 70001},
		{3, "allgather --size 333 --iters 20 --verify", "shm", 333},
	} {
		p := startRanks(t, c.ranks, c.args+" --json").wait(0)
		var row struct {
			Test, Lane   string
			Size, Errors int
			P50          float64 `json:"p50_us"`
			P99          float64 `json:"p99_us"`
			Calls        float64 `json:"msgs_per_s"`
		}
		err := json.Unmarshal([]byte(p.stdout.String()), &row)
		if err != nil || row.Test != strings.Fields(c.args)[0] || row.Lane != c.lane || row.Size != c.size ||
			row.Errors != 0 || row.P50 <= 0 || row.P99 < row.P50 || row.Calls <= 0 {
			p.fatal("want one line of figures, on " + c.lane)
		}
	}
}

// Rank 0 does not fill its buffers, so what rank 1 gets is wrong.
func TestCollectivesVerifyFindsWrongResults(t *testing.T) {
	t.Parallel()
	for _, test := range []string{"allreduce", "broadcast", "allgather"} {
		p := runScript(t, 2, binary+` perf `+test+` --size 64 --iters 10 --json $([ $RANK = 1 ] && echo --verify)`).fails("wrong results: 12")
		p.expect(`"errors":12`)
	}
}

func TestCollectivesEndAtCtrlC(t *testing.T) {
	t.Parallel()
	for _, ranks := range []int{1, 2} {
		p := startRanks(t, ranks, "allreduce --duration 1s")
		p.expect("allreduce")
		p.signal(p.cmd.Process.Pid, syscall.SIGINT)
		p.fails("interrupt")
	}
}

func TestCollectivesRefuseBadArguments(t *testing.T) {
	t.Parallel()
	for args, cause := range map[string]string{
		"allreduce":             "no launcher",
		"allreduce --size 6":    "an element has 4",
		"barrier --senders 2":   "--senders",
		"broadcast --connect a": "--connect",
		"allreduc":              "allreduce",
	} {
		start(t, append([]string{"perf"}, strings.Fields(args)...)...).fails(cause)
	}
	startRanks(t, 5, "allgather --size 1g").fails("lower --size")
}
