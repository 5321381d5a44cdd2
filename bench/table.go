package main

import (
	"fmt"
	"io"
	"math"

	"github.com/wasmlane/wasmlane/bench/internal/stats"
)

// A result holds a row's figures in one placement.
type result struct {
	row        row
	placement  placement
	ours, peer []float64
	// lines holds a cache line's times around those runs, in nanoseconds.
	lines []float64
}

func newResult(r row, p placement, ours, peer []reading) result {
	made := result{row: r, placement: p}
	figures := func(readings []reading) (all []float64) {
		for _, one := range readings {
			all, made.lines = append(all, r.metric.of(one.sample, r.size)), append(made.lines, float64(one.before), float64(one.after))
		}
		return all
	}
	made.ours, made.peer = figures(ours), figures(peer)
	return made
}

// ratio is above 1 where ours is the faster.
func (r result) ratio() float64 {
	if r.row.metric.lowerIsBetter {
		return stats.Median(r.peer) / stats.Median(r.ours)
	}
	return stats.Median(r.ours) / stats.Median(r.peer)
}

// ratioText rounds down, which keeps a near miss from looking like its target.
func (r result) ratioText() string {
	text := fmt.Sprintf("%.2f×", math.Floor(r.ratio()*100)/100)
	if r.ratio() < 0.1 {
		text = fmt.Sprintf("1/%.0f×", math.Ceil(1/r.ratio()))
	}
	if r.placement == moved {
		return "(" + text + ")"
	}
	return text
}

func (r result) cores() string {
	if r.placement == moved {
		return moved.String()
	}
	if stats.Median(r.lines) == 0 {
		return "not timed"
	}
	return fmt.Sprintf("%v, %.0f ns", r.placement, stats.Median(r.lines))
}

func (r result) verdict() (target, verdict string) {
	target = fmt.Sprintf("%g×", r.row.target)
	switch {
	case r.row.target == 0:
		return "none", ""
	case r.placement == moved:
		return target, "unknown"
	case r.ratio() >= r.row.target:
		return target, "met"
	}
	return target, "missed"
}

const legend = `
Medians. A ratio above 1 means that ours is faster. Cores gives a cache line's time from one to the other, before and after each run.
Only runs in one placement are compared; where there was no such pair the cores "moved", and the ratio, in brackets, proves nothing.
`

func printTable(w io.Writer, results []result) {
	if len(results) == 0 {
		return
	}
	fmt.Fprint(w, "\n| Case | Ours | Peer | The peer is | Ratio | Target | Spread: ours, peer | Cores | Runs: ours, peer | Result |\n")
	fmt.Fprint(w, "|---|--:|--:|---|--:|--:|--:|---|--:|---|\n")
	for _, r := range results {
		target, verdict := r.verdict()
		unit := r.row.metric.unit
		fmt.Fprintf(w, "| %s | %.3f %s | ", r.row.name, stats.Median(r.ours), unit)
		if r.row.peer == nobody {
			fmt.Fprintf(w, " |  |  | none | %.0f%% | %s | %d |  |\n", stats.Spread(r.ours), r.cores(), len(r.ours))
			continue
		}
		fmt.Fprintf(w, "%.3f %s | %s | %s | %s | %.0f%%, %.0f%% | %s | %d, %d | %s |\n", stats.Median(r.peer), unit, r.row.peer,
			r.ratioText(), target, stats.Spread(r.ours), stats.Spread(r.peer), r.cores(), len(r.ours), len(r.peer), verdict)
	}
	fmt.Fprint(w, legend, "Spread is the range over the median.\n")
}
