package core

import (
	"log/slog"
	"os"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/wasmlane/wasmlane/plugins"
	"github.com/wasmlane/wasmlane/plugins/stock"
	"github.com/wasmlane/wasmlane/sdk/abi"
)

func TestBadPoliciesUnderTraffic(t *testing.T) {
	t.Parallel()
	var log logBook
	p := pairOnSHM(t, Config{PolicyInterval: 10 * time.Millisecond, Logger: log.logger()}, Config{})
	l, f := newLedger(p.server), startFlood(t.Context(), p.out, 1, 0)
	good := stockWasm(t, stock.PreferSHM)
	must(t, p.client.LoadPolicy(soon(t), good))

	for act, cause := range map[string]string{
		"loop": "over budget", "recurse": "over budget", "eat": "over budget", "trap": "boom", "exit": "status 3", "nonsense": "pigeon",
	} {
		t.Run(act, func(t *testing.T) {
			events := p.client.Events(soon(t))
			loadSteerable(t, p.client, steering("tcp", act))
			wantPlan(t, p.out, "shm", stock.PreferSHM)
			f.advance(t)
			runtime.GC()
			awaitRollback(t, events, cause)
			if name := p.client.Snapshot().Policy.Name; name != stock.PreferSHM {
				t.Fatalf("%s is in force", name)
			}
		})
	}
	t.Run("a canary that traps", func(t *testing.T) {
		events := p.client.Events(soon(t))
		loadSteerable(t, p.client, steering("tcp", "trap"), AsCanary(100))
		awaitRollback(t, events, "keeps failing")
		if s := p.client.Snapshot(); s.Policy.Name != stock.PreferSHM || s.Rollout.Candidate != nil {
			t.Fatalf("%s is in force, with %+v", s.Policy.Name, s.Rollout.Candidate)
		}
	})
	t.Run("a shadow that traps", func(t *testing.T) {
		loadSteerable(t, p.client, steering("tcp", "trap"), AsShadow())
		eventually(t, "its failures", func() bool { return p.client.Snapshot().Rollout.Candidate.Shadow.Failed >= 10 })
		wantError(t, p.client.PromotePolicy(), "keeps failing")
		wantPlan(t, p.out, "shm", stock.PreferSHM)
		must(t, p.client.RollBackPolicy())
	})
	t.Run("refusals", func(t *testing.T) {
		for cure, wasm := range map[string][]byte{
			"cut short": good[:len(good)/2], "empty": nil, "WebAssembly": []byte("package main"),
			"-buildmode=c-shared": bareModule(1, "_start"), "ABI version 63": bareModule(63, "spare"),
		} {
			wantError(t, p.client.LoadPolicy(soon(t), wasm), cure)
			if history := p.client.Snapshot().Rollout.History; history[len(history)-1].Outcome != plugins.Refused {
				t.Errorf("%+v", history)
			}
			wantPlan(t, p.out, "shm", stock.PreferSHM)
			f.advance(t)
		}
	})
	t.Run("flood", func(t *testing.T) {
		loadSteerable(t, p.client, steering("shm", "flood"))
		eventually(t, "many floods", func() bool { return p.client.Snapshot().Policy.Calls > 5 })
		if lines := log.count("chatter"); log.count("prints too much") == 0 || lines > 200 {
			t.Errorf("%d lines were logged", lines)
		}
	})
	l.settle(t, f.stop(t))
}

// bareModule has a policy's exports and one more, and can do nothing but name its ABI version.
func bareModule(version byte, export string) []byte {
	sized := func(content string) string { return string([]byte{byte(len(content))}) + content }
	exports := sized(abi.ExportVersion) + "\x00\x00" + sized(abi.ExportBuffer) + "\x00\x01" + sized(abi.ExportCall) + "\x00\x02" +
		sized(export) + "\x00\x03" + sized(abi.ExportMemory) + "\x02\x00"
	returnVersion := sized("\x00\x41" + string([]byte{version}) + "\x0b")
	return []byte("\x00asm\x01\x00\x00\x00" +
		"\x01" + sized("\x04\x60\x00\x01\x7f\x60\x01\x7f\x01\x7f\x60\x02\x7f\x7f\x01\x7f\x60\x00\x00") + // types
		"\x03" + sized("\x04\x00\x01\x02\x03") + // functions
		"\x05" + sized("\x01\x00\x01") + // memory
		"\x07" + sized("\x05"+exports) +
		"\x0a" + sized("\x04"+strings.Repeat(returnVersion, 3)+sized("\x00\x0b")))
}

// The case that crashed UCX: sends are queued while an endpoint changes lane.
func TestThousandSwapsUnderTrafficLoseNothingAndLevelOff(t *testing.T) {
	server, client := startProcess(t, "server"), openNode(t, Config{})
	e := dial(t, client, server.greeting)
	awaitOrdered(t, e, "shm")
	f := startFlood(t.Context(), e, 8, 0)
	policies := [][]byte{stockWasm(t, stock.PreferTCP), stockWasm(t, stock.PreferSHM)}
	var heap, mappings int
	var swaps uint64
	for change := range 1000 {
		if change == 100 {
			heap, mappings = liveHeap(), countMappings()
		}
		must(t, client.LoadPolicy(soon(t), policies[change%2]))
		if swaps++; change%5 == 0 { // The same bytes come twice in a row.
			must(t, client.LoadPolicy(soon(t), policies[change%2]))
			swaps++
		}
		f.advance(t)
	}
	// An instance takes megabytes, so a leak of one swap in ten would show.
	if grown := liveHeap() - heap; grown > 64<<20 {
		t.Errorf("the heap grew by %d MiB", grown>>20)
	}
	if more := countMappings() - mappings; more > 90 {
		t.Errorf("there are %d more mappings", more)
	}
	server.settle(f.stop(t))
	if s := e.Snapshot(); s.LaneChanges < 1000 || laneOf(e, "tcp").BytesSent < 1<<20 || laneOf(e, "shm").BytesSent < 1<<20 {
		t.Errorf("the traffic did not move: %+v", s)
	}
	if s := client.Snapshot(); s.Policy.Swaps != swaps || len(s.Rollout.History) > 32 {
		t.Errorf("%d of %d swaps, %d entries of history", s.Policy.Swaps, swaps, len(s.Rollout.History))
	}
}

// countMappings returns zero on a system that does not list them.
func countMappings() int {
	maps, _ := os.ReadFile("/proc/self/maps")
	return strings.Count(string(maps), "\n")
}

// A doorman is a log that keeps a guest waiting inside its hook when it knocks.
type doorman struct{ knocked, admitted chan struct{} }

func (d doorman) Write(line []byte) (int, error) {
	if strings.Contains(string(line), "knock") {
		select {
		case d.knocked <- struct{}{}:
		default:
		}
		<-d.admitted
	}
	return len(line), nil
}

func TestSlowHookHoldsUpNothing(t *testing.T) {
	t.Parallel()
	for name, options := range map[string][]PolicyOption{"in force": nil, "shadow": {AsShadow()}} {
		t.Run(name, func(t *testing.T) {
			door := doorman{make(chan struct{}, 1), make(chan struct{})}
			p := pairOnSHM(t, Config{Logger: slog.New(slog.NewTextHandler(door, nil))}, Config{})
			l, wasm, ctx := newLedger(p.server), steerableWasm(t), soon(t)
			var loading sync.WaitGroup
			defer loading.Wait()
			defer close(door.admitted)
			loading.Go(func() {
				if err := p.client.LoadPolicy(ctx, wasm, append(options, steering("tcp", "knock"))...); err != nil {
					t.Error(err)
				}
			})
			receive(t, door.knocked)

			startFlood(ctx, p.out, 3, 99)
			l.settle(t, 3*99)
			if s := p.client.Snapshot(); s.Endpoints[0].Plan.Ordered != "shm" {
				t.Errorf("the hook has answered: %+v", s.Endpoints[0].Plan)
			}
			if name == "shadow" {
				dial(t, p.client, p.out.address) // It needs the live policy's answer.
			}
		})
	}
}

func BenchmarkSwapReplansThousandEndpoints(b *testing.B) {
	client, address := openNode(b, Config{Lanes: []string{"tcp"}}), listen(b, openNode(b, Config{}))
	for range 1000 {
		dial(b, client, address)
	}
	policies, swaps := [][]byte{stockWasm(b, stock.PreferTCP), stockWasm(b, stock.PreferSHM)}, 0
	for _, wasm := range policies {
		must(b, client.LoadPolicy(b.Context(), wasm))
	}
	for ; b.Loop(); swaps++ {
		must(b, client.LoadPolicy(b.Context(), policies[swaps%2]))
	}
}
