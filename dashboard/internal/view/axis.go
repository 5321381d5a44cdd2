package view

import (
	"slices"
	"time"

	"github.com/wasmlane/wasmlane/dashboard/internal/monitor"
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

// windowText gives "30s" or "2m".
func windowText(d time.Duration) string {
	if d%time.Minute == 0 {
		return count(int(d/time.Minute)) + "m"
	}
	return count(int(d/time.Second)) + "s"
}
