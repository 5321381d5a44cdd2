package view

import (
	"cmp"
	"math"
	"slices"

	"github.com/wasmlane/wasmlane/dashboard/internal/monitor"
)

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
