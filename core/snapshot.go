package core

import (
	"maps"
	"time"
)

// Snapshot returns the node's state.
func (n *Node) Snapshot() Snapshot {
	policy := n.policy.Info()
	s := Snapshot{
		Time: time.Now(),
		Node: NodeInfo{Name: n.terms.Name, Incarnation: n.terms.Incarnation, Labels: maps.Clone(n.terms.Labels)},
		Policy: PolicyInfo{
			Name: policy.Name, Source: policy.Source, Hash: policy.Hash, Hooks: policy.Hooks, Loaded: policy.Loaded,
			Swaps: policy.Swaps, Calls: policy.Calls, Failures: policy.Failures,
		},
	}
	n.mu.Lock()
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
		State: EndpointOpen, LaneChanges: stats.LaneChanges,
	}
	switch {
	case e.session.Err() != nil:
		s.State = EndpointClosed
	case !e.hasPlan():
		s.State = EndpointConnecting
	case stats.Ordered == "":
		s.State = EndpointResuming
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
