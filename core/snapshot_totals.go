package core

import (
	"cmp"
	"slices"
	"sync"
	"time"
)

// Totals sum up a node. Each uint64 counts from Open and never drops: it keeps the share of endpoints that have closed.
type Totals struct {
	// Endpoints counts those that there are now, Resuming those of them without a lane, and Waiting their sleeping calls.
	Endpoints int `json:"endpoints"`
	Resuming  int `json:"resuming"`
	Waiting   int `json:"waiting"`

	Opened uint64 `json:"opened"`
	Closed uint64 `json:"closed"`
	// PlanChanges includes each endpoint's first plan.
	PlanChanges  uint64 `json:"plan_changes"`
	LaneFailures uint64 `json:"lane_failures"`
	// Errors counts by class the failures that Snapshot.Errors has, or had.
	Errors   map[string]uint64 `json:"errors"`
	Messages MessageCounts     `json:"messages"`
	// Lanes has each lane that is up or has carried data, by name. Peers have no say in these names.
	Lanes []LaneTotals `json:"lanes"`
}

// LaneTotals sum up the lanes of one name on all endpoints.
type LaneTotals struct {
	Name string `json:"name"`
	Kind string `json:"kind"`
	// Up counts the endpoints on which the lane works now, and RoundTrip is its mean over them.
	Up            int           `json:"up"`
	RoundTrip     time.Duration `json:"round_trip_ns"`
	BytesSent     uint64        `json:"bytes_sent"`
	BytesReceived uint64        `json:"bytes_received"`
}

// A trafficBook adds up what endpoints have carried. Each enters what is new
// whenever it is looked at, and once when it ends, so traffic itself never touches the book.
type trafficBook struct {
	mu       sync.Mutex
	messages MessageCounts
	lanes    laneTotals
}

// A trafficEntry is what one endpoint has entered so far.
type trafficEntry struct {
	messages MessageCounts
	// bytes is indexed like Endpoint.paths.
	bytes []struct{ sent, received uint64 }
}

// enter needs the endpoint's lock, which must have been held since now was read.
func (b *trafficBook) enter(before *trafficEntry, now *EndpointSnapshot) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.messages.Sent += now.Messages.Sent - before.messages.Sent
	b.messages.Received += now.Messages.Received - before.messages.Received
	b.messages.PayloadsSent += now.Messages.PayloadsSent - before.messages.PayloadsSent
	before.messages = now.Messages
	before.bytes = slices.Grow(before.bytes, len(now.Lanes)-len(before.bytes))[:len(now.Lanes)]
	for i := range now.Lanes {
		lane, entered := &now.Lanes[i], &before.bytes[i]
		if lane.BytesSent != entered.sent || lane.BytesReceived != entered.received {
			total := b.lanes.of(lane)
			total.BytesSent += lane.BytesSent - entered.sent
			total.BytesReceived += lane.BytesReceived - entered.received
			entered.sent, entered.received = lane.BytesSent, lane.BytesReceived
		}
	}
}

type laneTotals []LaneTotals

func (l *laneTotals) of(lane *LaneSnapshot) *LaneTotals {
	for i := range *l {
		if (*l)[i].Name == lane.Name {
			return &(*l)[i]
		}
	}
	*l = append(*l, LaneTotals{Name: lane.Name, Kind: lane.Kind})
	return &(*l)[len(*l)-1]
}

// totals takes snapshots of all the node's endpoints.
func (n *Node) totals(endpoints []EndpointSnapshot) Totals {
	events := n.events.counts()
	t := Totals{
		Endpoints: len(endpoints), Errors: n.errors.Counts(),
		Opened: events[EventOpened], Closed: events[EventClosed], PlanChanges: events[EventPlan], LaneFailures: events[EventLaneDown],
	}
	n.traffic.mu.Lock()
	t.Messages = n.traffic.messages
	lanes := slices.Clone(n.traffic.lanes)
	n.traffic.mu.Unlock()
	for i := range endpoints {
		e := &endpoints[i]
		if e.State == EndpointResuming {
			t.Resuming++
		}
		for _, w := range e.Waiting {
			t.Waiting += w.Calls
		}
		for j := range e.Lanes {
			if lane := &e.Lanes[j]; lane.State == LaneUp {
				total := lanes.of(lane)
				total.Up++
				total.RoundTrip += lane.RoundTrip
			}
		}
	}
	for i := range lanes {
		lanes[i].RoundTrip /= time.Duration(max(lanes[i].Up, 1))
	}
	slices.SortFunc(lanes, func(a, b LaneTotals) int { return cmp.Compare(a.Name, b.Name) })
	t.Lanes = lanes
	return t
}
