package core

import (
	"context"
	"errors"
	"net"
	"strings"

	"github.com/wasmlane/wasmlane/internal/errlog"
	"github.com/wasmlane/wasmlane/plugins"
)

var (
	policySubject  = errlog.Subject{Op: "policy"}
	rolloutSubject = errlog.Subject{Op: "rollout"}
)

// A PolicyOption says how a policy is loaded.
type PolicyOption = plugins.LoadOption

// WithParams gives the policy's Start hook these parameters.
func WithParams(params map[string]string) PolicyOption { return plugins.WithParams(params) }

// AsShadow loads a candidate that is asked every question after the policy in
// force. Its differing answers are in Snapshot.Rollout, and are never applied.
func AsShadow() PolicyOption { return plugins.AsShadow() }

// AsCanary loads a candidate that governs a stable percentage of the endpoints.
func AsCanary(percent float64) PolicyOption { return plugins.AsCanary(percent) }

// LoadPolicy checks a WebAssembly policy and puts it in force, or makes it the
// candidate. It returns once every endpoint has its new plan; traffic flows meanwhile.
// A module that fails its checks is refused with the reason, and the old policy stays.
// One that later keeps failing, or under which errors rise, is rolled back.
func (n *Node) LoadPolicy(ctx context.Context, wasm []byte, options ...PolicyOption) error {
	return policyError("load policy", n.loadPolicy(ctx, wasm, "LoadPolicy", options...))
}

// PromotePolicy puts the candidate in force for every endpoint.
func (n *Node) PromotePolicy() error { return policyError("promote policy", n.policy.Promote()) }

// RollBackPolicy drops the candidate. If there is none, it returns to the last
// good policy, or else to the built-in one.
func (n *Node) RollBackPolicy() error {
	return policyError("roll back policy", n.policy.RollBack("asked for by the program"))
}

func policyError(op string, err error) error {
	if err == nil {
		return nil
	}
	return &Error{Op: op, Err: WithClass(Permanent, err)}
}

func (n *Node) loadPolicy(ctx context.Context, wasm []byte, source string, options ...PolicyOption) error {
	if n.ctx.Err() != nil {
		return net.ErrClosed
	}
	return n.policy.Load(ctx, wasm, source, options...)
}

// WatchPolicy loads the policy in a file, and again whenever the file changes,
// until the node closes or watches another. A later version that is refused or
// rolled back is logged, and is not loaded again until the file changes.
func (n *Node) WatchPolicy(path string, options ...PolicyOption) error {
	watcher, err := plugins.Watch(path, func(wasm []byte) error { return n.loadPolicy(n.ctx, wasm, path, options...) }, n.reportPolicy)
	if err != nil {
		return &Error{Op: "watch policy", Err: err}
	}
	n.mu.Lock()
	if n.closing {
		err = &Error{Op: "watch policy", Err: net.ErrClosed}
	} else {
		watcher, n.watcher = n.watcher, watcher
	}
	n.mu.Unlock()
	if watcher != nil {
		watcher.Close()
	}
	return err
}

func (n *Node) reportPolicy(err error) {
	if n.ctx.Err() == nil {
		n.report(nil, policySubject, WithClass(Permanent, err))
	}
}

// policyChanged tells of a change, and gives new plans to the endpoints that it affects.
func (n *Node) policyChanged(c plugins.Changed) {
	switch c.Outcome {
	case plugins.RolledBack:
		n.events.publish(Event{Kind: EventRollback, Text: c.Name, Err: errors.New(c.Reason)})
	case plugins.Shadow, plugins.Canary:
		n.events.publish(Event{Kind: EventCandidate, Text: c.Name})
	}
	if c.InForce != "" {
		n.events.publish(Event{Kind: EventPolicy, Text: c.InForce})
	}
	if c.InForce != "" || c.Outcome != plugins.RolledBack {
		n.errors.Recover(policySubject)
	}
	for _, e := range n.unsortedEndpoints() {
		if c.Affects(e.id) {
			e.replan()
		}
	}
	if c.Outcome == plugins.Shadow {
		n.policy.Rehearse(n.standingDecisions)
	}
}

func (n *Node) reviewPolicy(endpoints []*Endpoint) {
	ids := make([]uint64, len(endpoints))
	for i, e := range endpoints {
		ids[i] = e.id
	}
	if err := n.policy.Review(ids); err != nil {
		n.report(nil, rolloutSubject, WithClass(Permanent, err))
	}
}

// countError holds a failure against the endpoint's policy, unless no plan could
// have avoided it: it would recur anyway, the caller withdrew, or the peer had nothing to say.
func (e *Endpoint) countError(op string, err error) {
	listening := strings.HasPrefix(op, "receive") || strings.HasPrefix(op, "probe") || op == "wait"
	if !listening && !errors.Is(err, context.Canceled) && ClassOf(err) != Permanent {
		e.node.policy.CountError(e.id)
	}
}
