// Package digest works out what samples mean, for the pages and the API alike:
// a node's health, the endpoints that match a search, and who holds up a group.
//
// A sample may come from another process, so nothing here trusts its indexes to be in range.
package digest

import (
	"slices"

	"github.com/wasmlane/wasmlane/core"
	"github.com/wasmlane/wasmlane/dashboard/internal/monitor"
)

// An Endpoint is an endpoint with its rates. It points into a sample.
type Endpoint struct {
	*core.EndpointSnapshot
	// Rates[l] belongs to Lanes[l], and Rate is their sum.
	Rates []monitor.Rate `json:"-"`
	Rate  monitor.Rate   `json:"bytes_per_second"`
	Tone  Tone           `json:"tone"`
}

// Endpoints returns all of a sample's endpoints.
func Endpoints(s *monitor.Sample) []Endpoint {
	all := make([]Endpoint, len(s.Snapshot.Endpoints))
	for i := range all {
		all[i] = endpointAt(s, i)
	}
	return all
}

// FindEndpoint returns the endpoint with that id.
func FindEndpoint(s *monitor.Sample, id uint64) (Endpoint, bool) {
	for i := 0; id != monitor.Everything && i < len(s.Snapshot.Endpoints); i++ {
		if s.Snapshot.Endpoints[i].ID == id {
			return endpointAt(s, i), true
		}
	}
	return Endpoint{}, false
}

func endpointAt(s *monitor.Sample, i int) Endpoint {
	e := Endpoint{EndpointSnapshot: &s.Snapshot.Endpoints[i], Rates: s.Rates[i], Tone: Good}
	for _, rate := range e.Rates {
		e.Rate = e.Rate.Plus(rate)
	}
	switch {
	case e.State == core.EndpointClosed:
		e.Tone = Idle
	case e.State == core.EndpointResuming:
		e.Tone = Bad
	case e.State != core.EndpointOpen, LanesDown(e.EndpointSnapshot) > 0:
		e.Tone = Warn
	}
	return e
}

// Lane returns the lane of that name, or one with only the name.
func (e Endpoint) Lane(name string) core.LaneSnapshot {
	if i := slices.IndexFunc(e.Lanes, func(l core.LaneSnapshot) bool { return l.Name == name }); i >= 0 {
		return e.Lanes[i]
	}
	return core.LaneSnapshot{Name: name}
}

// Ordered returns the lane that carries the endpoint's small messages.
func (e Endpoint) Ordered() core.LaneSnapshot { return e.Lane(e.Plan.Ordered) }

// LanesDown leaves out closed endpoints, whose lanes are meant to be down.
func LanesDown(e *core.EndpointSnapshot) (n int) {
	for i := range e.Lanes {
		if e.Lanes[i].State == core.LaneDown && e.State != core.EndpointClosed {
			n++
		}
	}
	return n
}

// Notable returns up to most endpoints, with preference for those in trouble and then those
// with traffic. They keep their order, so that they stay put on a page as traffic varies.
func Notable(all []Endpoint, most int) []Endpoint {
	if len(all) <= most {
		return all
	}
	var byUrgency [2 * (Bad + 1)][]int
	for i, e := range all {
		rank := 2 * (Bad - e.Tone)
		if e.Rate.Total() == 0 {
			rank++
		}
		byUrgency[rank] = append(byUrgency[rank], i)
	}
	indexes := slices.Concat(byUrgency[:]...)[:most]
	slices.Sort(indexes)
	notable := make([]Endpoint, most)
	for n, i := range indexes {
		notable[n] = all[i]
	}
	return notable
}
