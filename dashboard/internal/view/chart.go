package view

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/wasmlane/wasmlane/dashboard/internal/monitor"
)

// A chart is drawn in these units, and the browser stretches it to fit.
const (
	chartWidth  = 1200
	chartHeight = 100
	chartBox    = "0 0 1200 100"
	chartGrid   = "M0 0H1200M0 50H1200M0 100H1200"
)

// windows lists the times that charts can cover.
var windows = []time.Duration{30 * time.Second, time.Minute, 2 * time.Minute, monitor.Window}

// A timeAxis divides a window into steps. They are fixed to the clock, so that a line keeps its shape as it moves left.
type timeAxis struct {
	start time.Time
	step  time.Duration
	steps int
}

// axis widens as history gathers, so that a new page's charts are not mostly blank.
func (s scene) axis() timeAxis {
	window := s.window
	if window == 0 {
		var known time.Duration
		for _, node := range s.nodes() {
			if len(node.History) > 0 {
				known = max(known, s.round.Taken.Sub(node.History[0].From))
			}
		}
		shorter, _ := slices.BinarySearch(windows, known)
		window = windows[min(shorter, len(windows)-1)]
	}
	step := max(window/120, time.Second/2)
	return timeAxis{start: s.round.Taken.Truncate(step).Add(step - window), step: step, steps: int(window / step)}
}

func (a timeAxis) window() time.Duration { return a.step * time.Duration(a.steps) }

// position counts steps from the axis's start.
func (a timeAxis) position(t time.Time) float64 { return float64(t.Sub(a.start)) / float64(a.step) }

// A measure is something to chart.
type measure struct {
	title, note string
	// each gives a span's values, by the name and kind of their lines.
	each   func(span monitor.Span, give func(name, kind string, value float64))
	format func(float64) string
	// top rounds the largest value up to the chart's upper edge.
	top                func(float64) float64
	filled, marksSwaps bool
}

// A series is one line of a chart.
type series struct {
	name, kind string
	// shade tells lines of one kind, and so of one colour, apart.
	shade int
	// values has a mean for each step, or NaN if nothing is known of it.
	values    []float64
	now, peak float64
}

// A chart is a measure's series, summed over nodes.
type chart struct {
	measure
	axis   timeAxis
	series []*series
	// omitted counts the series that there was no room for.
	omitted int
	edge    float64
}

func chartOf(m measure, axis timeAxis, nodes []*monitor.Sample) chart {
	c := chart{measure: m, axis: axis}
	for _, node := range nodes {
		c.add(node)
	}
	slices.SortStableFunc(c.series, func(a, b *series) int { return cmp.Compare(b.peak, a.peak) })
	c.omitted, c.series = max(0, len(c.series)-maxSeries), first(c.series, maxSeries)
	slices.SortFunc(c.series, func(a, b *series) int { return cmp.Compare(a.name, b.name) })
	var peak float64
	shades := map[string]int{}
	for _, s := range c.series {
		peak, s.shade = max(peak, s.peak), shades[s.kind]%3
		shades[s.kind]++
	}
	c.edge = m.top(peak)
	return c
}

func (c *chart) seriesOf(name, kind string) *series {
	if i := slices.IndexFunc(c.series, func(s *series) bool { return s.name == name }); i >= 0 {
		return c.series[i]
	}
	c.series = append(c.series, &series{name: name, kind: kind, values: slices.Repeat([]float64{math.NaN()}, c.axis.steps)})
	return c.series[len(c.series)-1]
}

// add weighs each span by how much of a step it covers.
func (c *chart) add(node *monitor.Sample) {
	type mean struct{ sum, weight float64 }
	means := map[*series][]mean{}
	for i, span := range node.History {
		from, to := max(0, c.axis.position(span.From)), c.axis.position(span.To)
		current := i == len(node.History)-1 && node.Silence == nil
		if current {
			to = float64(c.axis.steps) // Or a sum over nodes would dip where some have not answered yet.
		}
		if to <= 0 {
			continue
		}
		c.each(span, func(name, kind string, value float64) {
			s := c.seriesOf(name, kind)
			if means[s] == nil {
				means[s] = make([]mean, c.axis.steps)
			}
			for step := int(from); step < c.axis.steps && float64(step) < to; step++ {
				weight := min(to, float64(step+1)) - max(from, float64(step))
				means[s][step].sum += weight * value
				means[s][step].weight += weight
			}
			if current {
				s.now += value
			}
		})
	}
	for s, steps := range means {
		for step, m := range steps {
			if m.weight > 0 {
				if math.IsNaN(s.values[step]) {
					s.values[step] = 0
				}
				s.values[step] += m.sum / m.weight
				s.peak = max(s.peak, s.values[step])
			}
		}
	}
}

// paths draws steps, because each value is a mean. area is line, closed along the bottom.
func (c *chart) paths(s *series) (line, area string) {
	var lines, areas, run strings.Builder
	var began, level int
	for step := 0; step <= len(s.values); step++ {
		x, known := step*chartWidth/len(s.values), step < len(s.values) && !math.IsNaN(s.values[step])
		if !known {
			if run.Len() > 0 {
				run.WriteString("H" + strconv.Itoa(x))
				lines.WriteString(run.String())
				areas.WriteString(run.String() + "V" + strconv.Itoa(chartHeight) + "H" + strconv.Itoa(began))
				run.Reset()
			}
			continue
		}
		// Rounding up keeps a trickle distinct from nothing.
		y := chartHeight - int(math.Ceil(chartHeight*s.values[step]/c.edge))
		if run.Len() == 0 {
			began = x
			run.WriteString("M" + strconv.Itoa(x) + " " + strconv.Itoa(y))
		} else if y != level {
			run.WriteString("H" + strconv.Itoa(x) + "V" + strconv.Itoa(y))
		}
		level = y
	}
	return lines.String(), areas.String()
}

// readings writes out a series for the readout at the pointer.
func (c *chart) readings(s *series) string {
	texts := make([]string, len(s.values))
	for step, value := range s.values {
		if !math.IsNaN(value) {
			texts[step] = c.format(value)
		}
	}
	return strings.Join(texts, "|")
}

// swapMarks returns a path with an upright line wherever the policy was replaced.
func swapMarks(axis timeAxis, history []monitor.Span) (path string) {
	for _, span := range history {
		if middle := (axis.position(span.From) + axis.position(span.To)) / 2; span.Swapped && middle >= 0 {
			path += "M" + strconv.Itoa(int(middle*chartWidth)/axis.steps) + " 0V" + strconv.Itoa(chartHeight)
		}
	}
	return path
}
