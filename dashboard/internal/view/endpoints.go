package view

import (
	"cmp"
	"slices"
	"strings"

	"github.com/wasmlane/wasmlane/core"
	"github.com/wasmlane/wasmlane/dashboard/internal/monitor"
)

// shownEndpoints returns the indexes of the endpoints that most deserve a row.
// They come in the order of their ids, so that rows stay put as traffic varies.
func shownEndpoints(s *monitor.Sample) []int {
	endpoints := s.Snapshot.Endpoints
	var byUrgency [closed + 1][]int
	for i := range endpoints {
		u := urgencyOf(&endpoints[i], s.Rates[i])
		byUrgency[u] = append(byUrgency[u], i)
	}
	byID := func(a, b int) int { return cmp.Compare(endpoints[a].ID, endpoints[b].ID) }
	var shown []int
	for _, group := range byUrgency {
		slices.SortFunc(group, byID)
		shown = append(shown, group[:min(len(group), maxEndpoints-len(shown))]...)
	}
	slices.SortFunc(shown, byID)
	return shown
}

type urgency int

const (
	stalled urgency = iota
	degraded
	busy
	idle
	closed
)

func urgencyOf(e *core.EndpointSnapshot, rates []monitor.Rate) urgency {
	switch {
	case e.State == core.EndpointClosed:
		return closed
	case e.State != core.EndpointOpen:
		return stalled
	case countLanesDown(e) > 0:
		return degraded
	case slices.ContainsFunc(rates, func(r monitor.Rate) bool { return r.Total() > 0 }):
		return busy
	}
	return idle
}

// kindOf returns the kind of e's lane of that name, which picks its colour.
func kindOf(e *core.EndpointSnapshot, name string) string {
	if i := slices.IndexFunc(e.Lanes, func(l core.LaneSnapshot) bool { return l.Name == name }); i >= 0 {
		return e.Lanes[i].Kind
	}
	return ""
}

// laneNote gathers what a lane's row has no column for.
func laneNote(lane core.LaneSnapshot) string {
	var notes []string
	if lane.Reason != "" {
		notes = append(notes, clip(lane.Reason))
	}
	if lane.Failures > 0 {
		notes = append(notes, plural(lane.Failures, "failure"))
	}
	if lane.Encrypted {
		notes = append(notes, "encrypted")
	}
	return strings.Join(notes, " · ")
}
