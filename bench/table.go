package main

import (
	"fmt"
	"io"
	"math"
	"slices"
)

// A result holds a row's figure from each round.
type result struct {
	row        row
	ours, peer []float64
}

// ratio is above 1 where ours is the faster.
func (r result) ratio() float64 {
	if r.row.metric.lowerIsBetter {
		return median(r.peer) / median(r.ours)
	}
	return median(r.ours) / median(r.peer)
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// spread is the range as a percentage of the median.
func spread(values []float64) float64 {
	return 100 * (slices.Max(values) - slices.Min(values)) / median(values)
}

func printTable(w io.Writer, results []result) {
	if len(results) == 0 {
		return
	}
	fmt.Fprint(w, "\n| Case | Ours | UCX | UCX options | Ratio | Target | Spread: ours, UCX | Result |\n")
	fmt.Fprint(w, "|---|--:|--:|---|--:|--:|--:|---|\n")
	for _, r := range results {
		target, verdict := "none", ""
		if r.row.target > 0 {
			target, verdict = fmt.Sprintf("%g×", r.row.target), "missed"
			if r.ratio() >= r.row.target {
				verdict = "met"
			}
		}
		// Rounding down keeps a near miss from looking like its target.
		ratio, unit := math.Floor(r.ratio()*100)/100, r.row.metric.unit
		fmt.Fprintf(w, "| %s, %d B | %.3f %s | %.3f %s | `%s` | %.2f× | %s | %.0f%%, %.0f%% | %s |\n",
			r.row.name, r.row.size, median(r.ours), unit, median(r.peer), unit, r.row.ucx,
			ratio, target, spread(r.ours), spread(r.peer), verdict)
	}
	fmt.Fprintf(w, "\nMedians; rounds: %d. A ratio above 1 means that ours is faster. Spread is the range over the median.\n",
		len(results[0].ours))
}
