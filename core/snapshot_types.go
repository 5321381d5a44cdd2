package core

import (
	"time"

	"github.com/wasmlane/wasmlane/plugins"
	"github.com/wasmlane/wasmlane/sdk"
)

// A Snapshot is a node's state at one moment. It shares no memory with the node.
// Names, labels, reasons and error texts may come from peers or plugins.
type Snapshot struct {
	Time      time.Time  `json:"time"`
	Node      NodeInfo   `json:"node"`
	Listening []string   `json:"listening"`
	Policy    PolicyInfo `json:"policy"`
	Rollout   Rollout    `json:"rollout"`
	Totals    Totals     `json:"totals"`
	// Endpoints are oldest first. Omitted counts those that a Scope or a reply's size left out.
	Endpoints []EndpointSnapshot `json:"endpoints"`
	Omitted   int                `json:"omitted"`
	Groups    []GroupSnapshot    `json:"groups"`
	// Budgets are those of the whole node.
	Budgets []Budget `json:"budgets"`
	// Errors holds grouped failures, the most recent first.
	Errors   []ErrorRecord `json:"errors"`
	Settings []Setting     `json:"settings"`
	Drivers  []Driver      `json:"drivers"`
	Machine  Machine       `json:"machine"`
}

// NodeInfo identifies a node. Only Incarnation is identity; the rest is what the node says of itself.
type NodeInfo struct {
	Name        string            `json:"name"`
	Incarnation string            `json:"incarnation"`
	Labels      map[string]string `json:"labels"`
}

// PolicyInfo describes a policy; see [plugins.Info] for its fields. Its Source is "built-in", "LoadPolicy", the
// watched file's path, or who pushed it.
type PolicyInfo = plugins.Info

// A Rollout is the candidate, the last good policy and the history of changes; see [plugins.Rollout].
type Rollout = plugins.Rollout

// An EndpointSnapshot is one endpoint's state.
type EndpointSnapshot struct {
	ID      uint64        `json:"id"`
	Peer    NodeInfo      `json:"peer"`
	Address string        `json:"address"`
	Dialled bool          `json:"dialled"`
	Opened  time.Time     `json:"opened"`
	State   EndpointState `json:"state"`
	// Plan governs what this side sends. Its rules are complete: they end with
	// the defaults that apply where the policy gave none.
	Plan sdk.Plan `json:"plan"`
	// PlannedBy names the policy that made Plan, at PlannedAt.
	PlannedBy string    `json:"planned_by"`
	PlannedAt time.Time `json:"planned_at"`
	// LaneChanges counts moves of the ordered lane.
	LaneChanges uint64 `json:"lane_changes"`
	// Timeline holds the latest 16 changes of plan, oldest first.
	Timeline []PlanChange   `json:"timeline"`
	Messages MessageCounts  `json:"messages"`
	Lanes    []LaneSnapshot `json:"lanes"`
	Budgets  []Budget       `json:"budgets"`
	// Waiting lists what the endpoint's sleeping calls wait for.
	Waiting []Wait `json:"waiting"`
}

// A PlanChange is one entry of an endpoint's timeline.
type PlanChange struct {
	Time time.Time `json:"time"`
	// Policy names the policy that made After, and Reason is that plan's.
	Policy string `json:"policy"`
	Reason string `json:"reason"`
	// Before is the zero Plan for an endpoint's first.
	Before sdk.Plan `json:"before"`
	After  sdk.Plan `json:"after"`
}

// MessageCounts come from counters that the protocol keeps anyway.
type MessageCounts struct {
	// Sent and Received count the protocol's ordered messages, so one side's Sent is the other's
	// Received. A small send is one, and so is a packed batch. A large transfer takes a few each way.
	Sent     uint64 `json:"sent"`
	Received uint64 `json:"received"`
	// PayloadsSent counts the user's payloads, each message of a batch and each large transfer as one.
	// An access to memory that is mapped into this process is in none of these counts.
	PayloadsSent uint64 `json:"payloads_sent"`
}

// A Budget is the use of something that peers can make a node hold, in bytes or as a count.
type Budget struct {
	Name  string `json:"name"`
	Used  int    `json:"used"`
	Limit int    `json:"limit"`
}

// A Wait is the calls that wait for one thing, none of which has had it since Since.
type Wait struct {
	For   string    `json:"for"`
	Calls int       `json:"calls"`
	Since time.Time `json:"since"`
}

// An EndpointState is a stage in an endpoint's life.
type EndpointState string

// The endpoint states. While resuming, no lane works and sends wait.
const (
	EndpointConnecting EndpointState = "connecting"
	EndpointOpen       EndpointState = "open"
	EndpointResuming   EndpointState = "resuming"
	EndpointClosed     EndpointState = "closed"
)

// A LaneSnapshot is one lane's state. Its counters run on across reconnections.
type LaneSnapshot struct {
	Name  string    `json:"name"`
	Kind  string    `json:"kind"`
	State LaneState `json:"state"`
	// Reason says why a lane is down or rejected.
	Reason    string        `json:"reason"`
	Encrypted bool          `json:"encrypted"`
	RoundTrip time.Duration `json:"round_trip_ns"`
	Failures  uint64        `json:"failures"`
	// BytesSent and BytesReceived count frames with their headers, but not probes or acknowledgements.
	BytesSent     uint64 `json:"bytes_sent"`
	BytesReceived uint64 `json:"bytes_received"`
}

// A LaneState says whether a plan may use a lane.
type LaneState string

// The lane states. A lane is probing until a round trip has succeeded on it.
const (
	LaneProbing  LaneState = "probing"
	LaneUp       LaneState = "up"
	LaneDown     LaneState = "down"
	LaneRejected LaneState = "rejected"
)

// An ErrorRecord groups the repeats of one failure.
type ErrorRecord struct {
	Op    string    `json:"op"`
	Peer  string    `json:"peer"`
	Lane  string    `json:"lane"`
	Class string    `json:"class"`
	Text  string    `json:"text"`
	Count uint64    `json:"count"`
	First time.Time `json:"first"`
	Last  time.Time `json:"last"`
	// Recovered says that what failed has worked since.
	Recovered bool `json:"recovered"`
	// Retry is what the retry policy last decided, such as "retry after 20ms (attempt 3)".
	// It is empty for a failure that is no matter for that policy.
	Retry string `json:"retry"`
	// Cure is CureFor(Text).
	Cure string `json:"cure"`
}
