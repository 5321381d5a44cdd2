//go:build linux

package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/wasmlane/wasmlane/core"
	"github.com/wasmlane/wasmlane/plugins/stock"
)

type perfRow struct {
	Test, Lane   string
	Size, Errors int
	P50          float64 `json:"p50_us"`
	P99          float64 `json:"p99_us"`
	Messages     float64 `json:"msgs_per_s"`
	MiB          float64 `json:"mib_per_s"`
}

// rows decodes standard output, which must be nothing but objects with the stable fields.
func (p *process) rows() (rows []perfRow) {
	p.t.Helper()
	names := []string{"errors", "lane", "mib_per_s", "msgs_per_s", "p50_us", "p99_us", "size", "test"}
	for line := range bytes.Lines([]byte(p.stdout.String())) {
		var fields map[string]json.RawMessage
		var row perfRow
		if json.Unmarshal(line, &fields) != nil || json.Unmarshal(line, &row) != nil ||
			!slices.Equal(slices.Sorted(maps.Keys(fields)), names) {
			p.fatal("a line is not an object with the stable fields")
		}
		if row.P50 <= 0 || row.P99 < row.P50 || row.Messages <= 0 ||
			math.Abs(row.MiB*(1<<20)-row.Messages*float64(row.Size)) > 1 {
			p.fatal("the figures disagree")
		}
		rows = append(rows, row)
	}
	return rows
}

// measures waits for success with the one row described.
func (p *process) measures(test, lane string, size int) {
	p.t.Helper()
	p.measuresAll(lane, perfRow{Test: test, Size: size})
}

func (p *process) measuresAll(lane string, want ...perfRow) {
	p.t.Helper()
	if !slices.EqualFunc(p.wait(0).rows(), want, func(got, want perfRow) bool {
		return got.Test == want.Test && got.Lane == lane && got.Size == want.Size && got.Errors == 0
	}) {
		p.fatal("want one clean row of each test, on " + lane)
	}
	if p.stderr.String() != "" {
		p.fatal("a clean run wrote to standard error")
	}
}

// endless prints its first row at once, and would need terabytes for its last.
const endless = "am_bw --iters 200000"

// sleeping starts nodes that do not spin. On a busy machine a spinner loses a time
// slice at each bounce, and a fixed number of bounces would take minutes.
func sleeping(t *testing.T) shell { return withEnv(t, "WASMLANE_SPINNERS=0") }

func startPerf(t *testing.T, args string, more ...string) *process {
	return sleeping(t).start(append(strings.Fields("perf --json "+args), more...)...)
}

func startServer(t *testing.T) (*process, string) {
	server := sleeping(t).start("perf", "serve", "--listen", "127.0.0.1:0")
	return server, server.expect(`listening on (\S+)\n`)
}

func TestPerfWithItsOwnPeer(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	start(t, "perf", "am_lat", "--json", "--size", "8", "--duration", "100ms").measures("am_lat", "shm", 8)
	startPerf(t, "AM_BW --lane TCP --encrypt --cold --verify --duration 100ms --size", " 64 K ").measures("am_bw", "tcp", 65536)

	policy, profile := writePolicy(t, filepath.Join(dir, "policy.wasm"), stock.PreferTCP), filepath.Join(dir, "cpu")
	startPerf(t, "am_bw --size 8 --batch 32 --iters 1000", "--policy", policy, "--cpuprofile", profile).measures("am_bw", "tcp", 8)
	for _, path := range []string{profile, profile + ".peer"} {
		if info, err := os.Stat(path); err != nil || info.Size() == 0 {
			t.Errorf("no profile in %s: %v", path, err)
		}
	}
}

func TestPerfRunsEveryTest(t *testing.T) {
	t.Parallel()
	_, addr := startServer(t)
	var script strings.Builder
	var want []perfRow
	for name := range strings.FieldsSeq("am_lat am_bw tag_lat tag_bw put_bw get_bw fadd loan_bw stream_lat stream_bw rpc_lat bulk_bw") {
		size := 300_001
		if name == "fadd" {
			size = 8
		}
		fmt.Fprintf(&script, "%s --verify --size %d --senders 2 --iters 80\n", name, size)
		want = append(want, perfRow{Test: name, Size: size})
	}
	sh := sleeping(t)
	sh.input = script.String()
	for _, args := range []string{"shm", "tcp", "tcp --encrypt"} {
		p := sh.start(strings.Fields("perf script --json --connect " + addr + " --lane " + args)...)
		p.measuresAll(strings.Fields(args)[0], want...)
	}
}

func TestPerfServe(t *testing.T) {
	t.Parallel()
	server, addr := startServer(t)
	killed := startPerf(t, endless+" --connect", addr)
	killed.expect(`"test"`)
	killed.signal(killed.cmd.Process.Pid, syscall.SIGKILL)
	killed.wait(-1)

	sweeps := []*process{
		startPerf(t, "am_lat --iters 10 --verify --lane shm --connect", addr),
		startPerf(t, "am_bw --iters 10 --verify --lane tcp --connect", addr),
	}
	for _, sweep := range sweeps {
		if rows := sweep.wait(0).rows(); len(rows) < 5 || rows[0].Size != 8 || rows[len(rows)-1].Size != 16<<20 {
			sweep.fatal("want a sweep from 8 B to 16 MiB")
		}
	}

	orphan := sleeping(t).start("perf", "am_lat", "--connect", addr)
	orphan.expect(`messages/s.*\nam_lat +shm +8 `)
	server.signal(server.cmd.Process.Pid, syscall.SIGTERM)
	server.wait(0)
	orphan.fails("perf-server")
}

func TestPerfAbsentServer(t *testing.T) {
	t.Parallel()
	_, addr := deadEnds(t)
	if p := startPerf(t, "am_lat --connect", addr).fails(addr).fails("refused"); len(p.rows()) > 0 {
		p.fatal("it printed a result")
	}
}

func TestPerfLeavesNoPeer(t *testing.T) {
	t.Parallel()
	for signal, status := range map[syscall.Signal]int{syscall.SIGTERM: 1, syscall.SIGKILL: -1} {
		p := startPerf(t, endless)
		p.expect(`"test"`)
		p.signal(p.cmd.Process.Pid, signal)
		p.wait(status)
	}
}

// startRelay stands between one client and the server, and damages the
// twentieth payload of the given size on its way to the server.
func startRelay(t *testing.T, server string, size int, damage func(payload []byte) [][]byte) (addr string, damaged *atomic.Bool) {
	node, err := core.Open(core.Config{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { node.Close() })
	var upstream, client atomic.Pointer[core.Endpoint]
	damaged = new(atomic.Bool)
	seen := 0
	for id := range core.HandlerID(32) {
		node.Handle(id, func(m core.Message) {
			to, payloads := client.Load(), [][]byte{m.Payload}
			if m.Endpoint != upstream.Load() {
				client.Store(m.Endpoint)
				to = upstream.Load()
				if len(m.Payload) == size {
					if seen++; seen == 20 {
						payloads = damage(bytes.Clone(m.Payload))
						damaged.Store(true)
					}
				}
			}
			for _, payload := range payloads {
				if err := to.Send(context.Background(), id, m.Header, payload); err != nil {
					t.Error(err)
				}
			}
		})
	}
	ep, err := node.Dial(t.Context(), server)
	if err == nil {
		upstream.Store(ep)
		addr, err = node.Listen("127.0.0.1:0")
	}
	if err != nil {
		t.Fatal(err)
	}
	return addr, damaged
}

func TestPerfCatchesDamage(t *testing.T) {
	t.Parallel()
	_, server := startServer(t)
	flip := func(p []byte) [][]byte { p[len(p)-1] ^= 1; return [][]byte{p} }
	for _, c := range []struct {
		name, args string
		damage     func([]byte) [][]byte
	}{
		{"a flipped bit", "am_bw --verify", flip},
		{"a flipped bit in a bounce", "am_lat --verify", flip},
		{"a duplicate", "am_bw --verify", func(p []byte) [][]byte { return [][]byte{p, p} }},
		{"a loss, even unverified", "am_bw", func([]byte) [][]byte { return nil }},
	} {
		t.Run(c.name, func(t *testing.T) {
			relay, damaged := startRelay(t, server, 1001, c.damage)
			p := startPerf(t, c.args+" --size 1001 --iters 100 --connect", relay).fails("corrupted")
			if rows := p.rows(); !damaged.Load() || len(rows) != 1 || rows[0].Errors != 1 {
				p.fatal("want one row that counts the one fault")
			}
		})
	}
}
