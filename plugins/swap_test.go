package plugins_test

import (
	"bytes"
	"os"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/wasmlane/wasmlane/plugins/stock"
	"github.com/wasmlane/wasmlane/sdk"
	"github.com/wasmlane/wasmlane/sdk/situation"
)

func TestThousandSwapsLevelOff(t *testing.T) {
	h := newHost(t)
	names := []string{stock.PreferSHM, stock.PreferTCP}
	lanes := map[string]string{"built-in": "shm", stock.PreferSHM: "shm", stock.PreferTCP: "tcp/lo"}
	modules := [][]byte{stockWasm(t, names[0]), stockWasm(t, names[1])}

	var stop atomic.Bool
	var askers sync.WaitGroup
	defer askers.Wait()
	defer stop.Store(true)
	for range 4 {
		askers.Go(func() {
			for !stop.Load() {
				if plan, by := h.Select(both()); plan.Ordered != lanes[by] {
					t.Errorf("%s chose %s", by, plan.Ordered)
					return
				}
				time.Sleep(time.Millisecond)
			}
		})
	}
	wantLevel(t, 1000, func(i int) {
		which := i / 2 % 2 // Each is loaded twice in a row.
		h.load(modules[which])
		h.wantSelect(both(), lanes[names[which]], names[which])
	})
	h.wantNoReports()
	if swaps := h.Info().Swaps; swaps != 1000 {
		t.Errorf("%d swaps", swaps)
	}
}

func TestDistinctModulesLevelOff(t *testing.T) {
	h := newHost(t)
	wantLevel(t, 300, func(i int) {
		h.load(rawGuest{name: strconv.Itoa(i), pages: 16}.wasm())
		if h.Load(t.Context(), rawGuest{name: strconv.Itoa(i), pages: 16, hook: opTrap}.wasm(), "test") == nil {
			t.Fatal("a trapping policy was accepted")
		}
		if got := h.Retry(0, situation.Failure(sdk.TargetLane, sdk.Temporary, 1)); got.Action != sdk.GiveUp {
			t.Fatalf("retry: %+v", got)
		}
	})
}

// wantLevel requires that nothing grows after the first tenth of the steps.
func wantLevel(t *testing.T, steps int, step func(int)) {
	var heap, code int
	for i := range steps {
		if i == steps/10 {
			heap, code = footprint(t)
		}
		step(i)
	}
	// Finalizers may be late, but a leak stays.
	eventually(t, "memory to level off", func() bool {
		endHeap, endCode := footprint(t)
		t.Logf("heap %d to %d KiB; machine code %d to %d KiB", heap>>10, endHeap>>10, code>>10, endCode>>10)
		return endHeap <= heap+8<<20 && endCode <= code+256<<10
	})
}

// footprint returns the bytes of live heap and, on Linux, of executable mappings.
func footprint(t *testing.T) (heap, code int) {
	for range 4 { // wazero unmaps code in finalizers.
		runtime.GC()
		time.Sleep(20 * time.Millisecond)
	}
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	if runtime.GOOS == "linux" {
		maps, err := os.ReadFile("/proc/self/maps")
		must(t, err)
		for line := range bytes.Lines(maps) {
			if fields := bytes.Fields(line); fields[1][2] == 'x' {
				from, to, _ := bytes.Cut(fields[0], []byte("-"))
				start, err := strconv.ParseUint(string(from), 16, 64)
				must(t, err)
				end, err := strconv.ParseUint(string(to), 16, 64)
				must(t, err)
				code += int(end - start)
			}
		}
	}
	return int(stats.HeapAlloc), code
}
