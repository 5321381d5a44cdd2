package view

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/wasmlane/wasmlane/dashboard/internal/monitor"
)

// A chart is drawn in these units, and the browser stretches it to fit.
const (
	chartWidth  = 1200
	chartHeight = 100
	chartBox    = "0 0 1200 100"
)

// A chart is one lane's throughput over the window. Each has its own scale, since
// lanes differ in speed by orders of magnitude and the slow one must still show.
type chart struct {
	lane monitor.Lane
	now  monitor.Rate
	// busy is true if the lane now carries more than a trickle, such as a peer's acknowledgements.
	busy bool
	// top is the rate at the chart's upper edge, and zero if the lane carried nothing.
	top float64
	// line is an SVG path, and area the same path closed along the bottom.
	line, area string
}

// chartsOf returns the charts of the busiest lanes in the order of their names,
// and the number of lanes in all.
func chartsOf(s *monitor.Sample) (charts []chart, lanes int) {
	peaks := map[monitor.Lane]float64{}
	for _, span := range s.History {
		for lane, r := range span.Lanes {
			peaks[lane] = max(peaks[lane], r.Total())
		}
	}
	for lane, peak := range peaks {
		charts = append(charts, chart{lane: lane, top: scaleFor(peak)})
	}
	byName := func(a, b chart) int { return cmp.Compare(a.lane.Name, b.lane.Name) }
	slices.SortFunc(charts, func(a, b chart) int { return cmp.Or(cmp.Compare(b.top, a.top), byName(a, b)) })
	charts = charts[:min(len(charts), maxCharts)]
	slices.SortFunc(charts, byName)
	var total float64
	for _, r := range s.History[len(s.History)-1].Lanes {
		total += r.Total()
	}
	for i := range charts {
		charts[i].draw(s)
		charts[i].busy = charts[i].now.Total() > total/100
	}
	return charts, len(peaks)
}

// scaleFor rounds up to a power of two, which reads well in KiB and seldom changes.
func scaleFor(peak float64) float64 {
	if peak == 0 {
		return 0
	}
	return math.Exp2(math.Ceil(math.Log2(max(peak, 1))))
}

// draw uses steps, because a rate is the mean over its whole span.
func (c *chart) draw(s *monitor.Sample) {
	start := "M" + strconv.Itoa(chartX(s, s.History[0].From))
	path := []byte(start)
	for i, span := range s.History {
		c.now = span.Lanes[c.lane]
		command := byte('V')
		if i == 0 {
			command = ' '
		}
		// Rounding up keeps a trickle distinct from nothing.
		height := math.Ceil(chartHeight * c.now.Total() / max(c.top, 1))
		path = appendCommand(path, command, chartHeight-int(height))
		path = appendCommand(path, 'H', chartX(s, span.To))
	}
	c.line = string(path)
	c.area = string(appendCommand(appendCommand(path, 'V', chartHeight), 'H', chartX(s, s.History[0].From)))
}

// swapMarks returns a path with an upright line wherever the policy was replaced.
func swapMarks(s *monitor.Sample) string {
	var path []byte
	for _, span := range s.History {
		if span.Swapped {
			path = appendCommand(path, 'M', chartX(s, span.From.Add(span.To.Sub(span.From)/2)))
			path = appendCommand(appendCommand(path, ' ', 0), 'V', chartHeight)
		}
	}
	return string(path)
}

func chartX(s *monitor.Sample, t time.Time) int {
	return max(0, chartWidth-int(chartWidth*s.Taken.Sub(t)/chartWindow(s)))
}

// chartWindow widens in steps as history gathers, so that a new page's charts are not mostly blank.
func chartWindow(s *monitor.Sample) time.Duration {
	window := monitor.Window / 4
	for window < monitor.Window && window < s.Taken.Sub(s.History[0].From) {
		window *= 2
	}
	return window
}

func appendCommand(path []byte, command byte, n int) []byte {
	return strconv.AppendInt(append(path, command), int64(n), 10)
}
