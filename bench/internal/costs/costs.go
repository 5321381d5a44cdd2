// Package costs measures what Wasmlane costs beside raw speed: allocations,
// pauses, start-up, idling and scale. It also runs the workloads, which are ways of
// using the library that `wasmlane perf` does not time. It uses the public API alone, between this
// process and a peer process, with the default policy loaded as wasm unless a
// measurement is about that. It reads /proc, and so runs only on Linux.
package costs

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/wasmlane/wasmlane/bench/internal/stats"
)

// Effort says how much to measure.
type Effort struct {
	// Rounds and Run scale the number of samples and the length of each.
	Rounds int
	Run    time.Duration
	// These are the large numbers of idle endpoints, of waiting tags, of policy swaps and of ranks.
	Endpoints, Tags, Swaps, Ranks int
}

// A Cost is one experiment, which may give several figures.
type Cost struct {
	Name    string
	measure func(*lab) ([]Figure, error)
}

// All lists the costs in the order of the table.
var All = []Cost{
	{"cost: allocations", allocations},
	{"cost: policy and dashboard", oversight},
	{"cost: policy decision", decisions},
	{"cost: pause at a swap", swapPauses},
	{"cost: re-plan at a swap", replanning},
	{"cost: memory after swaps", swapMemory},
	{"cost: lane failure", laneFailure},
	{"cost: open, dial, killed peer", lifeCycle},
	{"cost: idle node", idleNodes},
	{"cost: busy beside idle", busyBesideIdle},
	{"cost: tag matching", tagMatching},
	{"cost: join", joining},
}

// Measure runs the experiment, and ends all that it started.
func (c Cost) Measure(ctx context.Context, effort Effort) ([]Figure, error) {
	l := &lab{ctx: ctx, Effort: effort}
	defer l.clear()
	return c.measure(l)
}

// A Figure is one line of the table.
type Figure struct {
	Name  string
	Value float64
	// Target is what Value must stay under, or 0 for a figure that is only published.
	Target float64
	Unit   string
	Detail string
}

// medianMillis is the figure for repeated times.
func medianMillis(name string, target float64, samples []float64) Figure {
	return Figure{name, stats.Median(samples), target, " ms", fmt.Sprintf("median of %d; the worst was %.3f ms", len(samples), slices.Max(samples))}
}

func millis(d time.Duration) float64 { return d.Seconds() * 1e3 }

// alternate takes samples of a and b in turn.
func alternate(rounds int, a, b func() (float64, error)) (as, bs []float64, err error) {
	as, bs = make([]float64, rounds), make([]float64, rounds)
	for i := 0; i < rounds && err == nil; i++ {
		if as[i], err = a(); err == nil {
			bs[i], err = b()
		}
	}
	return as, bs, err
}

// Print writes a Markdown table.
func Print(w io.Writer, figures []Figure) {
	if len(figures) == 0 {
		return
	}
	fmt.Fprint(w, "\n| Cost | Measured | Target | Detail | Result |\n|---|--:|--:|---|---|\n")
	for _, f := range figures {
		target, verdict := "none", ""
		if f.Target > 0 {
			target, verdict = fmt.Sprintf("under %g%s", f.Target, f.Unit), "missed"
			if f.Value < f.Target {
				verdict = "met"
			}
		}
		fmt.Fprintf(w, "| %s | %.3f%s | %s | %s | %s |\n", f.Name, f.Value, f.Unit, target, f.Detail, verdict)
	}
}
