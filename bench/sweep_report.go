package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/wasmlane/wasmlane/bench/internal/stats"
)

// cliffFactor is how much worse than its neighbour a size must be to count as a cliff.
const cliffFactor = 1.5

// curve names the lane and the test.
func (r result) curve() string { return r.row.lane + " " + strings.Fields(r.row.ours.args)[0] }

func (r result) againstBest() bool { return strings.Contains(r.row.peer.args, "=") }

// cost is in proportion to our time for a message.
func (r result) cost() float64 {
	if r.row.metric.lowerIsBetter {
		return stats.Median(r.ours)
	}
	return float64(r.row.size) / stats.Median(r.ours)
}

func (r result) figure(runs []float64) string {
	return fmt.Sprintf("%.4g %s", stats.Median(runs), r.row.metric.unit)
}

func (r result) bytes() string { return humanize.Comma(int64(r.row.size)) }

// byCurve parts the results, keeping their order.
func byCurve(results []result) (curves [][]result) {
	for _, r := range results {
		i := slices.IndexFunc(curves, func(c []result) bool { return c[0].curve() == r.curve() })
		if i < 0 {
			i, curves = len(curves), append(curves, nil)
		}
		curves[i] = append(curves[i], r)
	}
	return curves
}

func printSweep(w io.Writer, results []result) {
	fmt.Fprint(w, "\n| Case | Bytes | Cores | Ours | UCX | Ratio | UCX at its best | Ratio |\n|---|--:|---|--:|--:|--:|--:|--:|\n")
	for _, curve := range byCurve(results) {
		printCurve(w, curve)
	}
	fmt.Fprint(w, legend)
	fmt.Fprintf(w, "The seed was %d. Results in which the cores moved: %d of %d; the lists below leave them out.\n",
		*seed, len(results)-len(steady(results)), len(results))

	behind := slices.DeleteFunc(steady(results), func(r result) bool { return r.row.peer == nobody || r.ratio() >= 1 })
	slices.SortStableFunc(behind, func(a, b result) int { return cmp.Compare(a.ratio(), b.ratio()) })
	listed := map[string]bool{} // A size is listed once, against the faster setting.
	behind = slices.DeleteFunc(behind, func(r result) (again bool) {
		key := fmt.Sprint(r.curve(), r.row.size, r.placement)
		again, listed[key] = listed[key], true
		return again
	})
	fmt.Fprintf(w, "\nBehind UCX, worst first: %d\n\n", len(behind))
	for _, r := range behind {
		fmt.Fprintf(w, "- %s %s at %s B (%v): %s against %s of %v\n", r.ratioText(), r.curve(), r.bytes(), r.placement, r.figure(r.ours), r.figure(r.peer), r.row.peer)
	}

	found := cliffs(results)
	fmt.Fprintf(w, "\nCliffs, where a byte costs %g times what it does at the size below, or a message what it does at the size above: %d\n\n", cliffFactor, len(found))
	for _, c := range found {
		fmt.Fprintf(w, "- %.2f× %s (%v): %s at %s B, %s at %s B\n", c.factor, c.below.curve(), c.below.placement,
			c.below.figure(c.below.ours), c.below.bytes(), c.above.figure(c.above.ours), c.above.bytes())
	}
}

// printCurve prints a line for each size and placement.
func printCurve(w io.Writer, curve []result) {
	for i, r := range curve {
		beside := func(other result) bool { return other.row.size == r.row.size && other.placement == r.placement }
		if slices.ContainsFunc(curve[:i], beside) {
			continue
		}
		peers := map[bool]string{false: " | ", true: " | "}
		for _, other := range curve[i:] {
			if beside(other) && other.row.peer != nobody {
				peers[other.againstBest()] = other.figure(other.peer) + " | " + other.ratioText()
			}
		}
		fmt.Fprintf(w, "| %s | %s | %s | %s | %s | %s |\n", r.curve(), r.bytes(), r.cores(), r.figure(r.ours), peers[false], peers[true])
	}
}

func steady(results []result) []result {
	return slices.DeleteFunc(slices.Clone(results), func(r result) bool { return r.placement == moved })
}

// onePerSize returns the first result of each size among those of a curve that are in a placement.
func onePerSize(curve []result, p placement) []result {
	placed := slices.DeleteFunc(slices.Clone(curve), func(r result) bool { return r.placement != p })
	return slices.CompactFunc(placed, func(a, b result) bool { return a.row.size == b.row.size })
}

type cliff struct {
	below, above result
	factor       float64
}

// cliffs compares each size with the next that ran in the same placement, and returns the worst first.
func cliffs(results []result) (found []cliff) {
	for _, curve := range byCurve(results) {
		for _, p := range []placement{near, far} {
			points := onePerSize(curve, p)
			for i := 1; i < len(points); i++ {
				below, above := points[i-1], points[i]
				slower, larger := above.cost()/below.cost(), float64(above.row.size)/float64(below.row.size)
				if factor := max(slower/larger, 1/slower); factor >= cliffFactor {
					found = append(found, cliff{below, above, factor})
				}
			}
		}
	}
	slices.SortStableFunc(found, func(a, b cliff) int { return cmp.Compare(b.factor, a.factor) })
	return found
}
