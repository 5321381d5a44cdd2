package core

import (
	"maps"
	"time"

	"github.com/wasmlane/wasmlane/protocols/session"
	"github.com/wasmlane/wasmlane/protocols/wire"
)

// Snapshot returns the node's state.
func (n *Node) Snapshot() Snapshot {
	policy, rollout := n.policy.Status()
	s := Snapshot{
		Time:   time.Now(),
		Node:   NodeInfo{Name: n.terms.Name, Incarnation: n.terms.Incarnation, Labels: maps.Clone(n.terms.Labels)},
		Policy: policy, Rollout: rollout, Groups: n.groups.snapshots(),
	}
	limits := n.config.Limits
	s.Budgets = []Budget{
		{"handshakes", n.lobby.size(), limits.Handshakes},
		{"buffers", n.budgets.buffers.Used(), limits.Buffers},
		{"backlog", n.budgets.backlog.Used(), limits.Backlog},
		{"streams", n.budgets.streams.Used(), n.budgets.streams.Limit()},
		{"shared memory", n.budgets.sharedMemory.Used(), limits.SharedMemory},
	}
	n.mu.Lock()
	s.Budgets = append(s.Budgets, Budget{"endpoints", len(n.accepted), limits.Endpoints})
	for _, l := range n.listeners {
		if l.driver == n.network {
			s.Listening = append(s.Listening, l.Addr().String())
		}
	}
	n.mu.Unlock()
	for _, e := range n.Endpoints() {
		s.Endpoints = append(s.Endpoints, e.Snapshot())
	}
	for _, r := range n.errors.Records() {
		s.Errors = append(s.Errors, ErrorRecord{
			Op: r.Op, Peer: r.Peer, Lane: r.Lane, Class: r.Class, Text: r.Text, Count: r.Count, First: r.First, Last: r.Last,
		})
	}
	return s
}

// Snapshot returns the endpoint's state. It works after the endpoint has ended.
func (e *Endpoint) Snapshot() EndpointSnapshot {
	stats := e.session.Stats()
	s := EndpointSnapshot{
		ID: e.id, Peer: e.Peer(), Address: e.address, Dialled: e.dialled, Opened: e.opened,
		State: e.State(), LaneChanges: stats.LaneChanges, Budgets: e.budgets(&stats),
	}
	for _, w := range e.session.Waiting() {
		s.Waiting = append(s.Waiting, Wait(w))
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	s.Plan, s.PlannedBy, s.PlannedAt = clonePlan(e.plan.complete), e.plan.by, e.plan.since
	for _, p := range e.paths {
		lane := p.statsLocked()
		s.Lanes = append(s.Lanes, LaneSnapshot{
			Name: p.name, Kind: p.kind, State: p.state, Reason: p.reason, Encrypted: lane.Encrypted, RoundTrip: lane.RoundTrip,
			Failures: p.failures, BytesSent: lane.Sent, BytesReceived: lane.Received,
		})
	}
	return s
}

func (e *Endpoint) budgets(stats *session.Stats) []Budget {
	limits := e.node.config.Limits
	budgets := make([]Budget, 0, 10)
	for _, class := range []struct {
		name string
		wire.Class
	}{{"messages", wire.Messages}, {"tags", wire.Tags}, {"tag offers", wire.TagOffers}, {"remote memory", wire.Requests}, {"calls", wire.Calls}} {
		budgets = append(budgets, Budget{class.name, stats.Held[class.Class], stats.Window[class.Class]})
	}
	e.session.Lock()
	defer e.session.Unlock()
	lent, borrowed := e.loans.BytesLocked()
	return append(budgets,
		Budget{"replay", stats.Replay, limits.Replay},
		Budget{"replies", max(stats.Queued, e.messages.ReplyBytesLocked()), limits.Replies},
		Budget{"loans", lent, limits.Loans},
		Budget{"peer's loans", borrowed, limits.Loans},
		Budget{"streams", e.streams.AcceptedLocked(), limits.Streams},
	)
}
