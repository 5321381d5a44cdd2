package core

import (
	"maps"
	"slices"
	"time"

	"github.com/wasmlane/wasmlane/protocols/wire"
)

// Snapshot returns the node's state, with every endpoint in full.
func (n *Node) Snapshot() Snapshot { return n.SnapshotOf(Scope{}) }

// SnapshotOf is Snapshot with as much of the endpoints as scope asks for.
// Totals covers all of them in any case.
func (n *Node) SnapshotOf(scope Scope) Snapshot {
	policy, rollout := n.policy.Status()
	s := Snapshot{
		Time:   time.Now(),
		Node:   NodeInfo{Name: n.terms.Name, Incarnation: n.terms.Incarnation, Labels: maps.Clone(n.terms.Labels)},
		Policy: policy, Rollout: rollout, Groups: n.groups.snapshots(),
		Settings: slices.Clone(n.settings), Drivers: n.describeDrivers(), Machine: n.describeMachine(),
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

	scope.Detail = slices.Sorted(slices.Values(scope.Detail))
	endpoints := n.Endpoints()
	all := slices.Grow(s.Endpoints, len(endpoints))
	for _, e := range endpoints {
		all = append(all, e.snapshot(!scope.Brief && scope.MaxEndpoints >= 0 || scope.details(e.id)))
	}
	s.Totals, s.Endpoints = n.totals(all), scope.choose(all)
	s.Omitted = len(all) - len(s.Endpoints)

	for _, r := range n.errors.Records() {
		s.Errors = append(s.Errors, ErrorRecord{
			Op: r.Op, Peer: r.Peer, Lane: r.Lane, Class: r.Class, Text: r.Text, Count: r.Count, First: r.First, Last: r.Last,
			Recovered: r.Recovered, Retry: r.Decision, Cure: CureFor(r.Text),
		})
	}
	return s
}

// Snapshot returns the endpoint's state. It works after the endpoint has ended.
func (e *Endpoint) Snapshot() EndpointSnapshot { return e.snapshot(true) }

// snapshot also brings the node's totals up to date with the endpoint.
func (e *Endpoint) snapshot(full bool) EndpointSnapshot {
	s := EndpointSnapshot{ID: e.id, Peer: e.Peer(), Address: e.address, Dialled: e.dialled, Opened: e.opened, State: e.State()}
	if full {
		s.Budgets = e.budgets()
	}
	for _, w := range e.session.Waiting() {
		s.Waiting = append(s.Waiting, Wait(w))
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	counts := e.session.Counts()
	s.LaneChanges, s.Messages = counts.LaneChanges, MessageCounts{counts.Sent, counts.Received, counts.PayloadsSent}
	s.Plan, s.PlannedBy, s.PlannedAt = e.plan.complete, e.plan.by, e.plan.since
	if full {
		s.Plan, s.Timeline = clonePlan(s.Plan), slices.Clone(e.plan.timeline)
		for i, change := range s.Timeline {
			s.Timeline[i].Before, s.Timeline[i].After = clonePlan(change.Before), clonePlan(change.After)
		}
	} else {
		s.Plan.Rules = nil
	}
	s.Lanes = slices.Grow(s.Lanes, len(e.paths))
	for _, p := range e.paths {
		lane := p.statsLocked()
		s.Lanes = append(s.Lanes, LaneSnapshot{
			Name: p.name, Kind: p.kind, State: p.state, Reason: p.reason, Encrypted: lane.Encrypted, RoundTrip: lane.RoundTrip,
			Failures: p.failures, BytesSent: lane.Sent, BytesReceived: lane.Received,
		})
	}
	e.node.traffic.enter(&e.entered, &s)
	return s
}

func (e *Endpoint) budgets() []Budget {
	limits, stats := e.node.config.Limits, e.session.Stats()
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
