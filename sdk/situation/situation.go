// Package situation holds the standard inputs on which a host tries a policy
// before it takes over. They are also a starting point for a policy's tests.
// Their figures are typical, not measured. Every call returns fresh values.
package situation

import (
	"time"

	"github.com/wasmlane/wasmlane/sdk"
)

// A Named input says in words what it stands for.
type Named[Input any] struct {
	Name  string
	Input Input
}

// SHM returns a shared-memory lane.
func SHM() sdk.Lane {
	return sdk.Lane{
		Name: "shm", Kind: sdk.KindSHM, EagerHint: 8 << 10,
		Latency: 200 * time.Nanosecond, RoundTrip: 20 * time.Microsecond, Bandwidth: 10 << 30,
	}
}

// TCP returns a TCP lane on the network interface named device.
func TCP(device string) sdk.Lane {
	return sdk.Lane{
		Name: "tcp/" + device, Kind: sdk.KindTCP, Encrypted: device != "lo", EagerHint: 32 << 10,
		Latency: 10 * time.Microsecond, RoundTrip: 80 * time.Microsecond, Bandwidth: 1 << 30,
	}
}

// Local returns an endpoint to a peer on this host.
func Local(lanes ...sdk.Lane) sdk.SelectInput {
	return sdk.SelectInput{Endpoint: 1, Lanes: lanes, Peer: sdk.Peer{Name: "local", Address: "127.0.0.1:7400", Local: true}}
}

// Remote returns an endpoint to a peer on another host.
func Remote(lanes ...sdk.Lane) sdk.SelectInput {
	return sdk.SelectInput{Endpoint: 2, Lanes: lanes, Peer: sdk.Peer{Name: "remote", Address: "192.0.2.1:7400"}}
}

// Tick returns a second of small and large messages on an endpoint that follows plan.
func Tick(endpoint sdk.SelectInput, plan sdk.Plan) sdk.ReconfigureInput {
	in := sdk.ReconfigureInput{SelectInput: endpoint, Plan: plan, PlanAge: time.Minute, Interval: time.Second}
	in.Sizes[4], in.Sizes[21] = 100_000, 100
	return in
}

// Failure returns the attempt'th failure in a row, with no deadline and no other lane.
func Failure(target sdk.RetryTarget, class sdk.ErrorClass, attempt uint32) sdk.RetryInput {
	in := sdk.RetryInput{Target: target, Class: class, Attempt: attempt, Error: "connection failed", Address: "192.0.2.1:7400"}
	if target == sdk.TargetLane {
		in.Lane = "tcp/eth0"
	}
	for i := uint32(1); i < attempt; i++ {
		in.Elapsed += 100 * time.Millisecond
		if len(in.History) < 8 {
			in.History = append(in.History, class)
		}
	}
	return in
}

// Endpoints returns the standard inputs of the select hook.
func Endpoints() []Named[sdk.SelectInput] {
	return []Named[sdk.SelectInput]{
		{"a local peer with tcp and shm", Local(TCP("lo"), SHM())},
		{"a local peer with tcp only", Local(TCP("lo"))},
		{"a local peer with shm only", Local(SHM())},
		{"a remote peer with one link", Remote(TCP("eth0"))},
		{"a remote peer with two links", Remote(TCP("eth0"), TCP("eth1"))},
	}
}

// Failures returns the standard inputs of the retry hook.
func Failures() []Named[sdk.RetryInput] {
	deadline := Failure(sdk.TargetDial, sdk.Refused, 3)
	deadline.Remaining = 5 * time.Second
	spare := Failure(sdk.TargetLane, sdk.Temporary, 1)
	spare.OtherLanes = 1
	return []Named[sdk.RetryInput]{
		{"a dial to an absent server", Failure(sdk.TargetDial, sdk.Temporary, 1)},
		{"a refused dial with a deadline", deadline},
		{"a dial that can never succeed", Failure(sdk.TargetDial, sdk.Permanent, 1)},
		{"a lane that fails beside a working one", spare},
		{"the last lane's tenth failure", Failure(sdk.TargetLane, sdk.Temporary, 10)},
	}
}
