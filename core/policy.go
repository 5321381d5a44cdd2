package core

import (
	"reflect"
	"slices"
	"time"

	"github.com/wasmlane/wasmlane/plugins"
	"github.com/wasmlane/wasmlane/protocols/session"
	"github.com/wasmlane/wasmlane/sdk"
)

// minPlanAge keeps the reconfigure hook from making an endpoint flap.
const minPlanAge = 100 * time.Millisecond

func (n *Node) tickPolicy() {
	n.every(n.config.PolicyInterval, func() {
		endpoints := n.unsortedEndpoints()
		n.reviewPolicy(endpoints)
		for _, e := range endpoints {
			if e.session.Moved(&e.movedAtTick) {
				e.reconfigure()
			}
		}
	})
}

// planState is the plan in force, and what the reconfigure hook was last shown.
type planState struct {
	// asked is the plan as the policy gave it, and complete has the default rules added.
	asked, complete sdk.Plan
	by              string
	since           time.Time
	sizes           [32]uint64
	// timeline shares its plans' rules, which never change.
	timeline []PlanChange
}

const keptPlanChanges = 16

func (p *planState) change(asked, complete sdk.Plan, by string) {
	now := time.Now()
	if len(p.timeline) == keptPlanChanges {
		p.timeline = slices.Delete(p.timeline, 0, 1)
	}
	p.timeline = append(p.timeline, PlanChange{Time: now, Policy: by, Reason: complete.Reason, Before: p.complete, After: complete})
	p.asked, p.complete, p.by, p.since = asked, complete, by, now
}

func (e *Endpoint) hasPlan() bool {
	select {
	case <-e.planned:
		return true
	default:
		return false
	}
}

func (e *Endpoint) selectInput() sdk.SelectInput {
	e.mu.Lock()
	defer e.mu.Unlock()
	in := sdk.SelectInput{
		Endpoint: e.id,
		Labels:   e.node.config.Labels,
		Peer:     sdk.Peer{Name: e.peer.Name, Address: e.address, Local: e.local, Labels: e.peer.Labels},
	}
	for _, p := range e.paths {
		if stats := p.statsLocked(); stats.Usable {
			in.Lanes = append(in.Lanes, sdk.Lane{
				Name: p.name, Kind: p.kind, Encrypted: stats.Encrypted, EagerHint: uint64(stats.EagerHint),
				Latency: stats.Latency, RoundTrip: stats.RoundTrip,
				Bandwidth: stats.Bandwidth, Throughput: p.throughput, Failures: p.failures,
				NUMANode: uint32(stats.NUMANode), HasNUMANode: stats.HasNUMANode,
			})
		}
	}
	return in
}

// statsLocked returns the current connection's figures, with the counters of the earlier ones added.
func (p *path) statsLocked() (stats session.LaneStats) {
	if p.lane != nil {
		stats = p.lane.Stats()
	}
	stats.Sent, stats.Received = stats.Sent+p.sent, stats.Received+p.received
	return stats
}

// replan asks the select hook.
func (e *Endpoint) replan() {
	e.planning.Lock()
	defer e.planning.Unlock()
	if in := e.selectInput(); len(in.Lanes) > 0 {
		plan, by := e.node.policy.Select(in)
		e.applyLocked(plan, by, in.Lanes)
	}
}

// reconfigure asks the reconfigure hook.
func (e *Endpoint) reconfigure() {
	e.planning.Lock()
	defer e.planning.Unlock()
	in := e.measure()
	in.SelectInput = e.selectInput()
	if !e.hasPlan() || len(in.Lanes) == 0 || in.PlanAge < minPlanAge {
		return
	}
	if plan, by, changed := e.node.policy.Reconfigure(in); changed {
		e.applyLocked(plan, by, in.Lanes)
	}
}

// measure closes one interval of the endpoint's traffic.
func (e *Endpoint) measure() sdk.ReconfigureInput {
	now, sizes := time.Now(), e.session.Stats().Sizes
	e.mu.Lock()
	defer e.mu.Unlock()
	in := sdk.ReconfigureInput{Plan: e.plan.asked, PlanAge: now.Sub(e.plan.since), Interval: e.node.config.PolicyInterval}
	for i := range sizes {
		in.Sizes[i] = sizes[i] - e.plan.sizes[i]
	}
	e.plan.sizes = sizes
	for _, p := range e.paths {
		sent := p.statsLocked().Sent
		p.throughput, p.sentAtTick = uint64(float64(sent-p.sentAtTick)/in.Interval.Seconds()), sent
	}
	return in
}

// applyLocked puts a checked plan in force. The caller holds e.planning.
func (e *Endpoint) applyLocked(plan sdk.Plan, by string, lanes []sdk.Lane) {
	complete := plugins.Complete(clonePlan(plan), lanes)
	// Even an equal plan must be set: its lanes may have new connections.
	e.session.SetPlan(complete)

	e.mu.Lock()
	changed := by != e.plan.by || !reflect.DeepEqual(complete, e.plan.complete)
	if changed {
		e.plan.change(plan, complete, by)
	}
	e.mu.Unlock()
	if !e.hasPlan() {
		close(e.planned)
		e.node.events.publish(Event{Kind: EventOpened, Endpoint: e})
	}
	e.changed.Fire()
	if changed {
		e.node.events.publish(Event{Kind: EventPlan, Endpoint: e, Lane: plan.Ordered, Text: plan.Reason})
	}
}

func clonePlan(plan sdk.Plan) sdk.Plan {
	plan.Rules = slices.Clone(plan.Rules)
	for i := range plan.Rules {
		plan.Rules[i].Bulk = slices.Clone(plan.Rules[i].Bulk)
	}
	return plan
}
