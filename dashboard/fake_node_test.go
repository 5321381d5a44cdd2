package dashboard_test

import (
	"fmt"
	"reflect"
	"strings"
	"sync"
	"time"

	"github.com/wasmlane/wasmlane/core"
	"github.com/wasmlane/wasmlane/plugins"
	"github.com/wasmlane/wasmlane/sdk"
)

// A fakeNode reports whatever its test last set, and counts who asks.
type fakeNode struct {
	mu        sync.Mutex
	snapshot  core.Snapshot
	snapshots int
}

func newFakeNode(s core.Snapshot) *fakeNode { return &fakeNode{snapshot: s} }

func (n *fakeNode) Snapshot() core.Snapshot {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.snapshots++
	n.snapshot.Time = time.Now()
	return n.snapshot
}

func (n *fakeNode) set(s core.Snapshot) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.snapshot = s
}

func (n *fakeNode) asked() int {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.snapshots
}

// healthy describes a node with that many open endpoints, all planned by policy.
func healthy(policy string, endpoints int) core.Snapshot {
	now := time.Now()
	s := core.Snapshot{
		Node:      core.NodeInfo{Name: "store-1"},
		Listening: []string{"127.0.0.1:7400"},
		Policy:    core.PolicyInfo{Name: policy, Source: "LoadPolicy", Hooks: []string{"select"}, Loaded: now},
	}
	for id := 1; id <= endpoints; id++ {
		s.Endpoints = append(s.Endpoints, core.EndpointSnapshot{
			ID:      uint64(id),
			Peer:    core.NodeInfo{Name: fmt.Sprint("worker-", id)},
			Address: "127.0.0.1:7401", State: core.EndpointOpen, Opened: now,
			Plan: sdk.Plan{
				Ordered: "shm", Reason: "the peer is on this host",
				Rules: []sdk.Rule{{UpTo: 8 << 10, Protocol: sdk.Eager}, {UpTo: sdk.AnySize, Protocol: sdk.Rendezvous}},
			},
			PlannedBy: policy, PlannedAt: now,
			Lanes: []core.LaneSnapshot{
				{Name: "shm", Kind: sdk.KindSHM, State: core.LaneUp},
				{Name: "tcp/lo", Kind: sdk.KindTCP, State: core.LaneUp},
			},
		})
	}
	s.Totals = core.Totals{Endpoints: endpoints, Lanes: []core.LaneTotals{
		{Name: "shm", Kind: sdk.KindSHM, Up: endpoints}, {Name: "tcp/lo", Kind: sdk.KindTCP, Up: endpoints},
	}}
	return s
}

// failing describes a node with every kind of trouble.
func failing() core.Snapshot {
	s, now := healthy("by-size", 40), time.Now()
	for i := range s.Endpoints[:12] {
		e := &s.Endpoints[i]
		e.Lanes = []core.LaneSnapshot{
			{Name: "verbs/mlx5_0", Kind: "verbs", State: core.LaneUp, RoundTrip: 2100},
			{Name: "tcp/eth0", Kind: sdk.KindTCP, State: core.LaneUp, Encrypted: true, RoundTrip: 84_000},
			{Name: "shm", Kind: sdk.KindSHM, State: core.LaneRejected, Reason: "the peer is on another host"},
		}
		e.Plan.Ordered, e.Plan.Reason = "verbs/mlx5_0", "verbs has the least latency"
	}
	s.Endpoints[5].Lanes[1].State = core.LaneDown
	e := &s.Endpoints[0]
	before := e.Plan
	e.State, e.LaneChanges, e.Peer.Labels = core.EndpointResuming, 2, map[string]string{"rack": "r7"}
	e.Lanes[0].State, e.Lanes[0].Reason, e.Lanes[0].Failures = core.LaneDown, "transport retries exceeded", 1
	e.Lanes[1].State, e.Lanes[1].Reason, e.Lanes[1].Failures = core.LaneDown, "connect: connection refused", 4
	e.Plan = sdk.Plan{Ordered: "tcp/eth0", Reason: "verbs is down", Rules: []sdk.Rule{
		{Op: sdk.OpPut, UpTo: sdk.AnySize, Protocol: sdk.Rendezvous, Bulk: []sdk.Share{{Lane: "tcp/eth0", Weight: 1}, {Lane: "verbs/mlx5_0", Weight: 3}}},
		{UpTo: 64 << 10, Protocol: sdk.Eager}, {UpTo: sdk.AnySize, Protocol: sdk.Rendezvous},
	}}
	e.Timeline = []core.PlanChange{
		{Time: now.Add(-time.Hour), Policy: "built-in", Reason: before.Reason, After: before},
		{Time: now, Policy: "by-size", Reason: e.Plan.Reason, Before: before, After: e.Plan},
	}
	e.Waiting = []core.Wait{{For: "credit for messages", Calls: 3, Since: now.Add(-12 * time.Second)}}
	e.Budgets = []core.Budget{{Name: "messages", Used: 200 << 10, Limit: 256 << 10}, {Name: "replay", Used: 8 << 20, Limit: 8 << 20}, {Name: "streams", Used: 2, Limit: 4096}}
	s.Errors = []core.ErrorRecord{
		{Op: "lane", Peer: "worker-1", Lane: "tcp/eth0", Class: "temporary", Text: e.Lanes[1].Reason, Count: 4, First: now.Add(-12 * time.Second), Last: now,
			Retry: "retry after 800ms (attempt 4)", Cure: core.CureFor(e.Lanes[1].Reason)},
		{Op: "dial", Peer: "127.0.0.1:7409", Class: "temporary", Text: "i/o timeout", Count: 1312, First: now.Add(-time.Hour), Last: now.Add(-9 * time.Minute), Recovered: true},
	}
	s.Policy.Hash, s.Policy.Calls, s.Policy.Failures, s.Policy.Traps = strings.Repeat("5e", 32), 5120, 3, 2
	s.Policy.Time, s.Policy.Slowest, s.Policy.LastFailure = 24*time.Millisecond, 9*time.Millisecond, "select hook: index out of range"
	s.Policy.Counters, s.Policy.Logs = map[string]uint64{"moves": 17}, []string{"worker-1: verbs is down"}
	s.Rollout = core.Rollout{
		LastGood: "prefer-shm",
		Candidate: &plugins.Candidate{Policy: core.PolicyInfo{Name: "prefer-tcp", Source: "LoadPolicy", Hash: strings.Repeat("c4", 32), Loaded: now}, Shadow: &plugins.Comparison{
			Asked: 40, Differed: 1, Differences: []plugins.Difference{{Time: now, Hook: "select", About: "worker-2", Live: "verbs/mlx5_0", Candidate: "tcp/eth0"}},
		}},
		History: []plugins.Change{{Time: now, Source: "policy.wasm", Outcome: plugins.Refused, Reason: "not a WebAssembly module"}},
	}
	s.Groups = []core.GroupSnapshot{{
		Name: "world", Rank: 0, Completed: 1200, Collective: "allreduce", Since: now.Add(-12 * time.Second), WaitingFor: []int{1},
		Members: []core.GroupMember{{Address: "127.0.0.1:7400"}, {Address: "127.0.0.1:7401", Endpoint: 1}, {Address: "127.0.0.1:7402", Endpoint: 2}, {Address: "127.0.0.1:7403"}},
	}}
	s.Settings = []core.Setting{{Name: "Key", Value: "set", Secret: true, Source: core.FromVariable, Variable: "WASMLANE_KEY"}}
	s.Drivers = []core.Driver{
		{Kind: "verbs", Devices: []core.Device{{Name: "verbs/mlx5_0", Kind: "verbs", Abilities: []string{"remote memory"}}, {Name: "verbs/mlx5_1", Kind: "verbs", Reason: "the port is down"}}},
		{Kind: sdk.KindSHM, Reason: "this node's settings do not allow shm"},
	}
	return s
}

// saying describes a failing node on which every string is text, so that no new field can be forgotten.
func saying(text string) core.Snapshot {
	s := failing()
	s.Endpoints = s.Endpoints[:1]
	s.Node.Labels = map[string]string{text: text}
	s.Policy.Counters = map[string]uint64{text: 1}
	var overwrite func(reflect.Value)
	overwrite = func(v reflect.Value) {
		switch v.Kind() {
		case reflect.String:
			v.SetString(text)
		case reflect.Pointer:
			overwrite(v.Elem())
		case reflect.Slice:
			for i := range v.Len() {
				overwrite(v.Index(i))
			}
		case reflect.Struct:
			for field, value := range v.Fields() {
				if field.IsExported() {
					overwrite(value)
				}
			}
		}
	}
	overwrite(reflect.ValueOf(&s))
	return s
}
