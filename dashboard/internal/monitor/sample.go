package monitor

import (
	"slices"
	"time"

	"github.com/wasmlane/wasmlane/core"
)

// Window is how far back a sample's history reaches.
const Window = 5 * time.Minute

const (
	shortestPeriod    = 500 * time.Millisecond
	longestPeriod     = 2 * time.Second
	periodPerEndpoint = 200 * time.Microsecond
)

// A Sample is a snapshot with the rates that led up to it.
type Sample struct {
	// Address is empty for the node in this process.
	Address  string
	Snapshot core.Snapshot
	// Taken is when Snapshot was taken, by this process's clock. It is zero if the node has never answered.
	Taken time.Time
	// Silence says why the node has not answered since.
	Silence error
	// Rates[e][l] belongs to Snapshot.Endpoints[e].Lanes[l].
	Rates [][]Rate
	// History covers up to Window, oldest first. It has gaps where the node was silent.
	History []Span

	scope core.Scope
}

// A Rate is an amount a second in each direction.
type Rate struct {
	Sent     float64 `json:"sent"`
	Received float64 `json:"received"`
}

// Total counts both directions.
func (r Rate) Total() float64 { return r.Sent + r.Received }

// Plus returns the sum of two rates.
func (r Rate) Plus(other Rate) Rate { return Rate{r.Sent + other.Sent, r.Received + other.Received} }

// A Span is the time between two samples.
type Span struct {
	From, To time.Time
	// Lanes holds every lane that is up or has carried data.
	Lanes    []Lane
	Messages Rate
	// Payloads, which are those sent, and Errors are numbers a second.
	Payloads, Errors float64
	// Swapped is true if another policy took over.
	Swapped bool
}

// A Lane stands for the lanes of one name on all endpoints.
type Lane struct {
	Name, Kind string
	Bytes      Rate
	// RoundTrip is the mean at the span's end, and zero if there is none.
	RoundTrip time.Duration
}

// Bytes sums up the lanes.
func (s Span) Bytes() (sum Rate) {
	for _, lane := range s.Lanes {
		sum = sum.Plus(lane.Bytes)
	}
	return sum
}

// Latest returns the span that ends with this sample. It is empty if there is none.
func (s *Sample) Latest() Span {
	if n := len(s.History); n > 0 && s.History[n-1].To.Equal(s.Taken) {
		return s.History[n-1]
	}
	return Span{}
}

// Now is the present by the node's own clock, which the times in its snapshot follow.
func (s *Sample) Now() time.Time {
	if s.Silence != nil {
		return s.Snapshot.Time.Add(time.Since(s.Taken))
	}
	return s.Snapshot.Time
}

// period grows with the endpoints, as a snapshot's cost does.
func (s *Sample) period() time.Duration {
	return min(max(time.Duration(len(s.Snapshot.Endpoints))*periodPerEndpoint, shortestPeriod), longestPeriod)
}

// silenced returns the sample that follows s when the node gives no answer.
func (s *Sample) silenced(cause error) *Sample {
	silent := *s
	silent.Silence = cause
	return &silent
}

// next returns the sample that follows s. It may be called once, since the two share their history.
func (s *Sample) next(taken time.Time, scope core.Scope, snapshot core.Snapshot) *Sample {
	next := &Sample{Address: s.Address, Snapshot: snapshot, Taken: taken, History: s.History, scope: scope}
	for len(next.History) > 0 && taken.Sub(next.History[0].To) >= Window {
		next.History = next.History[1:]
	}
	before, seconds := &s.Snapshot, taken.Sub(s.Taken).Seconds()
	if s.Silence == nil && taken.Sub(s.Taken) < Window && before.Node.Incarnation == snapshot.Node.Incarnation {
		span := spanBetween(before, &snapshot, seconds)
		span.From, span.To = s.Taken, taken
		next.History = append(next.History, span)
	} else {
		before, seconds = &snapshot, 1 // There is nothing to compare with, so every rate is zero.
	}
	next.Rates = ratesBetween(before.Endpoints, snapshot.Endpoints, seconds)
	return next
}

func spanBetween(before, after *core.Snapshot, seconds float64) Span {
	was, is := &before.Totals, &after.Totals
	span := Span{
		Messages: Rate{perSecond(was.Messages.Sent, is.Messages.Sent, seconds), perSecond(was.Messages.Received, is.Messages.Received, seconds)},
		Payloads: perSecond(was.Messages.PayloadsSent, is.Messages.PayloadsSent, seconds),
		Swapped:  before.Policy.Swaps != after.Policy.Swaps || before.Policy.Hash != after.Policy.Hash,
	}
	for class, count := range is.Errors {
		span.Errors += perSecond(was.Errors[class], count, seconds)
	}
	for _, lane := range is.Lanes[:min(len(is.Lanes), maxLanes)] {
		old := find(was.Lanes, func(l core.LaneTotals) bool { return l.Name == lane.Name })
		span.Lanes = append(span.Lanes, Lane{
			Name: lane.Name, Kind: lane.Kind, RoundTrip: lane.RoundTrip,
			Bytes: Rate{perSecond(old.BytesSent, lane.BytesSent, seconds), perSecond(old.BytesReceived, lane.BytesReceived, seconds)},
		})
	}
	return span
}

// maxLanes bounds what another process can make a history hold.
const maxLanes = 64

// ratesBetween counts from zero for an endpoint or a lane that is new.
func ratesBetween(before, after []core.EndpointSnapshot, seconds float64) [][]Rate {
	earlier := make(map[uint64][]core.LaneSnapshot, len(before))
	for i := range before {
		earlier[before[i].ID] = before[i].Lanes
	}
	rates := make([][]Rate, len(after))
	for e := range after {
		rates[e] = make([]Rate, len(after[e].Lanes))
		for l, lane := range after[e].Lanes {
			old := find(earlier[after[e].ID], func(l core.LaneSnapshot) bool { return l.Name == lane.Name })
			rates[e][l] = Rate{perSecond(old.BytesSent, lane.BytesSent, seconds), perSecond(old.BytesReceived, lane.BytesReceived, seconds)}
		}
	}
	return rates
}

func perSecond(was, is uint64, seconds float64) float64 { return float64(is-min(was, is)) / seconds }

func find[T any](list []T, wanted func(T) bool) (found T) {
	if i := slices.IndexFunc(list, wanted); i >= 0 {
		found = list[i]
	}
	return found
}
