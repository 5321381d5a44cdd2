package sdk

import "time"

// A Policy fills any of Select, Retry and Reconfigure. The built-in policy
// answers the rest.
type Policy struct {
	Name string
	// Select is asked when an endpoint opens, its lanes change or the policy changes.
	Select func(SelectInput) Plan
	// Retry is asked when a dial, a lane or a call fails.
	Retry func(RetryInput) RetryDecision
	// Reconfigure is asked on a tick about endpoints that carry traffic.
	// It returns false to keep the current plan.
	Reconfigure func(ReconfigureInput) (Plan, bool)

	// Start runs once in each instance, before the other hooks. An error refuses
	// the load. A policy without it takes no parameters.
	Start func(Start) error
	// Save is asked of the outgoing policy at a swap. The next one finds the
	// result, of at most MaxState bytes, in Start.State.
	Save func() []byte
}

// SelectInput describes an endpoint that needs a plan.
type SelectInput struct {
	// Endpoint is unique within the node, so that a policy can keep state by it.
	Endpoint uint64
	// Labels are this node's.
	Labels map[string]string
	Peer   Peer
	// Lanes are those that work and that the node's settings allow. There is at least one.
	Lanes []Lane
}

// A Peer is the node at the other end of an endpoint.
type Peer struct {
	Name    string
	Address string
	// Local is true when the peer runs on this host.
	Local  bool
	Labels map[string]string
}

// A Lane is one proven path to the peer.
type Lane struct {
	// Name is unique within the endpoint: "shm", "tcp/eth0", "verbs/mlx5_0".
	Name string
	// Kind is the driver's name: KindSHM, KindTCP or KindVerbs.
	Kind      string
	Encrypted bool
	// EagerHint is the payload size past which the driver expects rendezvous to win.
	EagerHint uint64
	// Latency is the driver's nominal one-way time. RoundTrip is measured by
	// probes, and includes the time that a sleeping peer takes to wake.
	Latency, RoundTrip time.Duration
	// Bandwidth is the driver's nominal rate; for verbs, the slower port's link speed.
	// Throughput is what this side sent during the last tick. Both are in bytes a second.
	Bandwidth, Throughput uint64
	// Failures counts how often this endpoint has lost the lane.
	Failures uint64
	// NUMANode is where this side's RDMA device is, if HasNUMANode.
	NUMANode    uint32
	HasNUMANode bool
}

// The kinds of lane.
const (
	KindSHM   = "shm"
	KindTCP   = "tcp"
	KindVerbs = "verbs"
)

// ReconfigureInput describes an endpoint's last tick.
type ReconfigureInput struct {
	SelectInput
	Plan Plan
	// PlanAge is how long Plan has been in force. Interval is the tick's length.
	PlanAge, Interval time.Duration
	// Sizes[i] counts the payloads sent whose length needs i bits, so Sizes[4]
	// covers 8 to 15 bytes. The last entry takes all larger ones too.
	Sizes [32]uint64
}

// RetryInput describes a failure.
type RetryInput struct {
	Target RetryTarget
	Class  ErrorClass
	// Error is the failure's text.
	Error string
	// Address is what was dialled. Lane is set only for TargetLane.
	Address, Lane string
	// Attempt counts the failures in a row, from 1.
	Attempt uint32
	// Elapsed is the time since the first of them. Remaining is the time until
	// the caller's deadline, or zero if there is none.
	Elapsed, Remaining time.Duration
	// History holds the classes of the latest earlier failures, oldest first.
	History []ErrorClass
	// OtherLanes counts the endpoint's lanes that still work.
	OtherLanes uint32
}

// A RetryTarget is the thing that failed.
type RetryTarget uint8

const (
	// TargetDial is the first contact with a peer.
	TargetDial RetryTarget = iota + 1
	// TargetLane is one lane of an open endpoint.
	TargetLane
	// TargetCall is a call or a send through a core.Client.
	TargetCall
)

// An ErrorClass says what a retry could achieve.
type ErrorClass uint8

const (
	// Temporary failures may pass: the server is absent, a link is down.
	Temporary ErrorClass = iota + 1
	// Refused means that the peer answered "not now" and did nothing.
	Refused
	// Permanent failures will recur. The core never retries them.
	Permanent
	// OutcomeUnknown means that the peer may have acted.
	OutcomeUnknown
)

// A RetryDecision answers a RetryInput.
type RetryDecision struct {
	Action RetryAction
	// After is the wait before the next attempt. The core keeps a floor under it.
	After time.Duration
}

// A RetryAction is what to do about a failure.
type RetryAction uint8

const (
	// Retry tries the same thing again after the wait.
	Retry RetryAction = iota + 1
	// OtherLane leaves a failed lane down while another one works, and acts as
	// Retry once none does.
	OtherLane
	// GiveUp fails the dial or call, or abandons the lane for good.
	GiveUp
)
