package main

import (
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/wasmlane/wasmlane/bench/internal/costs"
	"github.com/wasmlane/wasmlane/bench/internal/stats"
)

// TestKeptPartsRun makes our side of every row of the sweep and of usage, briefly. It judges no figure.
func TestKeptPartsRun(t *testing.T) {
	if runtime.GOMAXPROCS(0) < 2 {
		t.Skip("timing a cache line needs two cores")
	}
	dir := t.TempDir()
	setFlag(t, wasmlanePath, filepath.Join(dir, "wasmlane"))
	build := exec.CommandContext(t.Context(), "go", "build", "-o", *wasmlanePath, "./cmd/wasmlane")
	build.Dir = ".."
	if _, err := output(build); err != nil {
		t.Fatal(err)
	}
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	if err := useNewKey(); err != nil {
		t.Fatal(err)
	}
	setFlag(t, rounds, 1)
	setFlag(t, runLength, time.Millisecond)
	setFlag(t, sizeRange, "1k-4k")
	setFlag(t, farFrom, time.Hour)
	ctx := t.Context() // The kept processes outlive each subtest.
	kept := newKeeper(ctx)
	defer kept.stop()
	m := newMeter(kept.prepare)

	measure := func(t *testing.T, part string) (results []result, experiments []costs.Cost) {
		groups, experiments, err := choose(part, "")
		if err != nil {
			t.Fatal(err)
		}
		for _, g := range groups {
			for i := range g {
				if g[i].peer.tool == ucxPerftest {
					g[i].peer = nobody
				}
			}
			measured, err := m.measure(ctx, g)
			if err != nil {
				t.Fatalf("%s: %v", g[0].name, err)
			}
			results = append(results, measured...)
		}
		for _, r := range results {
			// So short a run can take less CPU time than is counted.
			if figure := stats.Median(r.ours); math.IsInf(figure, 0) || !(figure > 0 || figure == 0 && r.row.metric == cpuPerGiB) {
				t.Errorf("%s: got %v", r.row.name, r.ours)
			}
		}
		return results, experiments
	}
	t.Run("sweep", func(t *testing.T) {
		results, _ := measure(t, "sweep")
		if err := plotSweep(dir, results); err != nil {
			t.Fatal(err)
		}
		for _, lane := range lanes {
			svg, err := os.ReadFile(filepath.Join(dir, "sweep-"+lane+".svg"))
			for _, op := range operations {
				if !strings.Contains(string(svg), lane+" "+op.test) {
					t.Errorf("no plot of %s on %s: %v", op.test, lane, err)
				}
			}
		}
		for _, r := range kept.residents {
			if seconds, err := r.cpuSeconds(); err != nil || seconds <= 0 {
				t.Errorf("after all that, the CPU time is %v, %v", seconds, err)
			}
		}
	})
	t.Run("usage", func(t *testing.T) {
		_, experiments := measure(t, "usage")
		for _, c := range experiments {
			if figures, err := c.Measure(t.Context(), costs.Effort{Rounds: 1, Run: time.Millisecond, Endpoints: 3}); err != nil || len(figures) == 0 {
				t.Errorf("%s: got %v, %v", c.Name, figures, err)
			}
		}
	})
}
