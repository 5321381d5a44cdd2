package view

import (
	"math"
	"strconv"
	"strings"

	"github.com/wasmlane/wasmlane/dashboard/internal/monitor"
)

// A chart is drawn in these units, and the browser stretches it to fit.
const (
	chartWidth  = 1200
	chartHeight = 100
	chartBox    = "0 0 1200 100"
	chartGrid   = "M0 0H1200M0 50H1200M0 100H1200"
)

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
