package main

import (
	"fmt"
	"io"
	"math"

	"github.com/wasmlane/wasmlane/bench/internal/stats"
)

// A result holds a row's figure from each round.
type result struct {
	row        row
	ours, peer []float64
}

// ratio is above 1 where ours is the faster.
func (r result) ratio() float64 {
	if r.row.metric.lowerIsBetter {
		return stats.Median(r.peer) / stats.Median(r.ours)
	}
	return stats.Median(r.ours) / stats.Median(r.peer)
}

func printTable(w io.Writer, results []result) {
	if len(results) == 0 {
		return
	}
	fmt.Fprint(w, "\n| Case | Ours | Peer | The peer is | Ratio | Target | Spread: ours, peer | Result |\n")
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
		fmt.Fprintf(w, "| %s | %.3f %s | %.3f %s | %s | %.2f× | %s | %.0f%%, %.0f%% | %s |\n",
			r.row.name, stats.Median(r.ours), unit, stats.Median(r.peer), unit, r.row.peer,
			ratio, target, stats.Spread(r.ours), stats.Spread(r.peer), verdict)
	}
	fmt.Fprintf(w, "\nMedians; rounds: %d. A ratio above 1 means that ours is faster. Spread is the range over the median.\n",
		len(results[0].ours))
}
