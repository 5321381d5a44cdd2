package dashboard_test

import (
	"fmt"
	"sync"
	"time"

	"github.com/wasmlane/wasmlane/core"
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
	return s
}

// saying describes a node on which every text that another party chooses is text.
func saying(text string) core.Snapshot {
	s := healthy(text, 1)
	s.Node = core.NodeInfo{Name: text, Labels: map[string]string{text: text}}
	s.Policy.Source = text
	e := &s.Endpoints[0]
	e.Peer, e.Address = s.Node, text
	e.Plan.Ordered, e.Plan.Reason = text, text
	e.Lanes[0] = core.LaneSnapshot{Name: text, Kind: text, State: core.LaneUp, Reason: text}
	s.Errors = []core.ErrorRecord{{Op: text, Peer: text, Lane: text, Class: text, Text: text, Count: 1, First: e.Opened, Last: e.Opened}}
	return s
}
