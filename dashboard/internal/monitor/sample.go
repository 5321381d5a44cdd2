package monitor

import (
	"slices"
	"time"

	"github.com/wasmlane/wasmlane/core"
)

// Window is how far back a sample's history reaches.
const Window = time.Minute

// A Sample is a snapshot with the rates that led up to it.
type Sample struct {
	Snapshot core.Snapshot
	// Taken is when the monitor asked for Snapshot.
	Taken time.Time
	// Rates[e][l] belongs to Snapshot.Endpoints[e].Lanes[l].
	Rates [][]Rate
	// History covers up to Window of unbroken watching, oldest first, and ends at Taken.
	History []Span
}

// A Rate is a throughput in bytes a second.
type Rate struct{ Sent, Received float64 }

// Total counts both directions.
func (r Rate) Total() float64 { return r.Sent + r.Received }

// A Lane stands for the lanes of one name on all endpoints.
type Lane struct{ Name, Kind string }

// A Span is the time between two samples.
type Span struct {
	From, To time.Time
	// Lanes holds every lane that was up or carried data.
	Lanes map[Lane]Rate
	// Swapped is true if another policy took over.
	Swapped bool
}

// Due returns when a live page should get the next sample. A snapshot's cost
// grows with the endpoints, so very large nodes are sampled less often.
func (s *Sample) Due() time.Time {
	const perEndpoint, least, most = 200 * time.Microsecond, 500 * time.Millisecond, 2 * time.Second
	return s.Taken.Add(min(max(time.Duration(len(s.Snapshot.Endpoints))*perEndpoint, least), most))
}

// measureSince fills in Rates and History from the sample before.
func (s *Sample) measureSince(before *Sample) {
	earlier := make(map[uint64][]core.LaneSnapshot, len(before.Snapshot.Endpoints))
	for i := range before.Snapshot.Endpoints {
		endpoint := &before.Snapshot.Endpoints[i]
		earlier[endpoint.ID] = endpoint.Lanes
	}
	span := Span{
		From: before.Taken, To: s.Taken,
		Lanes:   map[Lane]Rate{},
		Swapped: s.Snapshot.Policy.Swaps != before.Snapshot.Policy.Swaps,
	}
	seconds := span.To.Sub(span.From).Seconds()
	s.Rates = make([][]Rate, len(s.Snapshot.Endpoints))
	for e := range s.Snapshot.Endpoints {
		endpoint := &s.Snapshot.Endpoints[e]
		s.Rates[e] = make([]Rate, len(endpoint.Lanes))
		for l, lane := range endpoint.Lanes {
			rate := rateSince(earlier[endpoint.ID], lane, seconds)
			s.Rates[e][l] = rate
			if lane.State == core.LaneUp || rate.Total() > 0 {
				key := Lane{Name: lane.Name, Kind: lane.Kind}
				sum := span.Lanes[key]
				span.Lanes[key] = Rate{Sent: sum.Sent + rate.Sent, Received: sum.Received + rate.Received}
			}
		}
	}
	kept := before.History
	for len(kept) > 0 && s.Taken.Sub(kept[0].To) >= Window {
		kept = kept[1:]
	}
	// A sample has one successor, and its readers never look past its length.
	s.History = append(kept, span)
}

// rateSince counts from zero for a lane that is new since earlier.
func rateSince(earlier []core.LaneSnapshot, lane core.LaneSnapshot, seconds float64) Rate {
	var sent, received uint64
	if i := slices.IndexFunc(earlier, func(l core.LaneSnapshot) bool { return l.Name == lane.Name }); i >= 0 {
		sent, received = min(earlier[i].BytesSent, lane.BytesSent), min(earlier[i].BytesReceived, lane.BytesReceived)
	}
	return Rate{Sent: float64(lane.BytesSent-sent) / seconds, Received: float64(lane.BytesReceived-received) / seconds}
}
