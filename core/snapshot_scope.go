package core

import (
	"cmp"
	"slices"
)

// A Scope says how much a snapshot tells of endpoints. The zero Scope asks for everything.
type Scope struct {
	// Brief leaves out each endpoint's Plan.Rules, Timeline and Budgets.
	Brief bool `json:"brief"`
	// Detail lists the IDs of endpoints that come in full, whatever Brief and MaxEndpoints say.
	Detail []uint64 `json:"detail"`
	// MaxEndpoints bounds the other endpoints: zero means all, and a negative number
	// none. Those that are not open, or have a lane down, are kept first, and then the oldest.
	MaxEndpoints int `json:"max_endpoints"`
}

// details needs Detail sorted.
func (s Scope) details(id uint64) bool {
	_, found := slices.BinarySearch(s.Detail, id)
	return found
}

// choose applies MaxEndpoints.
func (s Scope) choose(all []EndpointSnapshot) (chosen []EndpointSnapshot) {
	if s.MaxEndpoints == 0 || s.MaxEndpoints >= len(all) {
		return all
	}
	room := s.MaxEndpoints
	for _, e := range s.byUrgency(all) {
		if !s.details(e.ID) {
			if room--; room < 0 {
				break
			}
		}
		chosen = append(chosen, *e)
	}
	sortByAge(chosen)
	return chosen
}

// byUrgency puts first the endpoints that were asked for, and then those in trouble.
func (s Scope) byUrgency(endpoints []EndpointSnapshot) []*EndpointSnapshot {
	var asked, troubled, rest []*EndpointSnapshot
	for i := range endpoints {
		switch e := &endpoints[i]; {
		case s.details(e.ID):
			asked = append(asked, e)
		case e.State != EndpointOpen || slices.ContainsFunc(e.Lanes, func(l LaneSnapshot) bool { return l.State == LaneDown }):
			troubled = append(troubled, e)
		default:
			rest = append(rest, e)
		}
	}
	return slices.Concat(asked, troubled, rest)
}

func sortByAge(endpoints []EndpointSnapshot) {
	slices.SortFunc(endpoints, func(a, b EndpointSnapshot) int { return cmp.Compare(a.ID, b.ID) })
}
