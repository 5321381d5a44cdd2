// Package perf is `wasmlane perf`: it measures latency and rate between two processes.
//
// Each test is one file with a client half and a server half, listed in tests.
// The rest is shared. For each size the client sends the server a spec, runs
// the test's client half for a warm-up and then for the timed phase, and after
// each asks the server what arrived.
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
	// client prepares for one size, and returns what runs each phase.
	client func(*trial) func(context.Context, *phase) error
	// server returns the handler for the client's messages.
	server func(*session) func(core.Message)
	// batches says whether --batch applies.
	batches bool
}

var tests = map[string]test{
	"am_lat": {client: amLatClient, server: amLatServer},
	"am_bw":  {client: amBwClient, server: amBwServer, batches: true},
}

// reserved are the names of tests for operations that the library does not have yet.
var reserved = []string{
	"tag_lat", "tag_bw", "put_bw", "get_bw", "fadd", "loan_bw", "stream_lat", "stream_bw", "rpc_lat", "bulk_bw",
}

func testNames() []string {
	var names []string
	for name := range tests {
		names = append(names, name)
	}
	slices.Sort(names)
	return names
}

func findTest(name string) (test, error) {
	if t, ok := tests[name]; ok {
		return t, nil
	}
	available := strings.Join(testNames(), ", ")
	if slices.Contains(reserved, name) {
		return test{}, fmt.Errorf("test %s is not available in this version, which has %s", name, available)
	}
	return test{}, fmt.Errorf("unknown test %q: want one of %s", name, available)
}

// A spec is what the server needs to know of a trial.
type spec struct {
	Test    string
	Size    int
	Senders int
	Verify  bool
}

// The limits on a client's settings.
const (
	maxSize    = 1 << 30
	maxSenders = 1024
	maxBatch   = 1 << 16
	maxWindow  = 1 << 16
)

// The handler ids.
const (
	// begin starts a trial. The answer is the id that takes its messages.
	begin control.Question[spec, core.HandlerID] = 1
	// confirm asks what has arrived since begin.
	confirm control.Question[struct{}, pattern.Tally] = 2
	// nudgeID comes straight back, which lets a client start work inside a handler.
	nudgeID core.HandlerID = 3
	// replyID takes a test's replies at the client.
	replyID core.HandlerID = 4
	// firstSessionID and those above it each belong to one client.
	firstSessionID core.HandlerID = 5
)
