// Package perf is `wasmlane perf`: it measures latency and rate between two processes.
//
// Each test has a client half and a server half, listed in tests. The rest is
// shared. For each size the client sends the server a spec, and runs the test's
// client half for a warm-up and then for the timed phase. A test that sends one
// way then asks the server what arrived; the others count the answers.
//
// A server trusts its clients no further than the cluster key does: it checks
// their specs, and keeps their counts apart.
package perf

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/control"
	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/pattern"
	"github.com/wasmlane/wasmlane/core"
)

// A test is one kind of measurement.
type test struct {
	name, about string
	// client prepares for one size. Its context lasts as long as the trial.
	client func(context.Context, *trial) (runner, error)
	// server prepares a session, and starts whatever receives.
	server func(*session) error
	// batches says whether --batch applies, and noWindow why --window does not.
	batches  bool
	noWindow string
	// needsBytes rules out a size of 0. onlySize, if set, rules out all others.
	needsBytes bool
	onlySize   int
}

const oneAtATime = "each sender waits for its answer; --senders keeps more in flight"

var tests = []test{
	{name: "am_lat", about: "half the round trip of an active message that bounces between handlers",
		client: amLatClient, server: amLatServer, noWindow: oneAtATime},
	{name: "am_bw", about: "the rate of active messages",
		client: amBwClient, server: amBwServer, batches: true},
	{name: "tag_lat", about: "half the round trip of a tagged message",
		client: tagLatClient, server: tagLatServer, noWindow: oneAtATime},
	{name: "tag_bw", about: "the rate of tagged messages",
		client: tagBwClient, server: tagBwServer},
	{name: "put_bw", about: "the rate of puts to an allocated region",
		client: putBwClient, server: putBwServer},
	{name: "get_bw", about: "the rate of gets from an allocated region",
		client: getBwClient, server: getBwServer},
	{name: "fadd", about: "the rate of 64-bit fetch-and-adds on an allocated region",
		client: faddClient, server: faddServer, onlySize: wordSize},
	{name: "loan_bw", about: "the rate of loans, of which the receiver reads every byte",
		client: loanBwClient, server: loanBwServer},
	{name: "stream_lat", about: "half the round trip of an echo on a stream",
		client: streamLatClient, server: streamLatServer, noWindow: oneAtATime, needsBytes: true},
	{name: "stream_bw", about: "the rate of writes to a stream",
		client: streamBwClient, server: streamBwServer, noWindow: "a stream has its own flow control", needsBytes: true},
	{name: "rpc_lat", about: "the whole round trip of a call that returns its request",
		client: rpcLatClient, server: func(*session) error { return nil }, noWindow: oneAtATime},
	{name: "bulk_bw", about: "the rate of calls whose handler pulls a bulk buffer",
		client: bulkBwClient, server: bulkBwServer},
}

func testNames() (names []string) {
	for _, t := range tests {
		names = append(names, t.name)
	}
	return names
}

func describeTests() string {
	var text strings.Builder
	for _, t := range tests {
		fmt.Fprintf(&text, "\n  %-11s %s", t.name, t.about)
	}
	return text.String()
}

func findTest(name string) (test, error) {
	if i := slices.Index(testNames(), name); i >= 0 {
		return tests[i], nil
	}
	return test{}, fmt.Errorf("unknown test %q: want one of %s", name, strings.Join(testNames(), ", "))
}

// A welcome is the server's answer to a spec.
type welcome struct {
	// ID takes the trial's active messages.
	ID core.HandlerID
	// Serial sets the trial's tags and streams apart from those of earlier ones.
	Serial uint64
	// Key opens the trial's region, if it has one.
	Key core.Key `json:",omitzero"`
}

// The methods.
const (
	echoMethod = "echo"
	// sessionMethod does what the caller's test needs.
	sessionMethod = "session"
)

// The handler ids.
const (
	// begin starts a trial.
	begin control.Question[spec, welcome] = 1
	// confirm asks what has arrived since begin.
	confirm control.Question[struct{}, pattern.Tally] = 2
	// nudgeID comes straight back, which lets a client start work inside a handler.
	nudgeID core.HandlerID = 3
	// replyID takes a test's replies at the client.
	replyID core.HandlerID = 4
	// touchID reads a payload and counts nothing.
	touchID core.HandlerID = 5
	// firstSessionID and those above it each belong to one client.
	firstSessionID core.HandlerID = 6
)
