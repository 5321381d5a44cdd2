package core

import (
	"context"
	"encoding/json"
	"strings"
	"time"

	"github.com/wasmlane/wasmlane/plugins"
)

// The library's own methods. Their requests and replies are JSON, but for a recording and an echo.
const (
	reservedPrefix = "wasmlane."
	snapshotMethod = reservedPrefix + "snapshot"
	echoMethod     = reservedPrefix + "echo"
	statusMethod   = reservedPrefix + "policy.status"
	recordMethod   = reservedPrefix + "policy.record"
	loadMethod     = reservedPrefix + "policy.load"
	promoteMethod  = reservedPrefix + "policy.promote"
	rollBackMethod = reservedPrefix + "policy.rollback"
)

type adminRequest struct {
	Token string `json:"token,omitempty"`
	// Terms are for a load, whose module goes as bulk, so that a node takes it only from an admin.
	Terms plugins.Terms `json:"terms"`
	// Duration and MaxSize are for a recording.
	Duration time.Duration `json:"duration_ns,omitempty"`
	MaxSize  int           `json:"max_size,omitempty"`
	// Scope is for a snapshot.
	Scope Scope `json:"scope,omitzero"`
}

// PolicyStatus is what a node tells of its policies. Its text is the peer's, unchecked.
type PolicyStatus struct {
	Node    string     `json:"node"`
	Policy  PolicyInfo `json:"policy"`
	Rollout Rollout    `json:"rollout"`
}

// An Admin does at an endpoint's peer what the Node methods of the same names do
// here. A change returns the peer's status after it.
type Admin struct {
	endpoint *Endpoint
	token    string
}

// Admin returns a way to look at the peer and to manage its policy. Changes need the peer's
// Config.AdminToken, and send it to the peer; reading needs none. A change that
// is not allowed fails with an error that matches fs.ErrPermission.
func (e *Endpoint) Admin(token string) Admin { return Admin{e, strings.TrimSpace(token)} }

// Status returns the peer's policy, candidate and history.
func (a Admin) Status(ctx context.Context) (PolicyStatus, error) {
	return a.status(a.call(ctx, statusMethod, adminRequest{}))
}

// LoadPolicy is Node.LoadPolicy at the peer.
func (a Admin) LoadPolicy(ctx context.Context, wasm []byte, options ...PolicyOption) (PolicyStatus, error) {
	terms, err := plugins.NewTerms(options...)
	if err != nil {
		return PolicyStatus{}, policyError("load policy", err)
	}
	return a.status(a.call(ctx, loadMethod, adminRequest{Token: a.token, Terms: terms}, Pullable(wasm)))
}

// PromotePolicy is Node.PromotePolicy at the peer.
func (a Admin) PromotePolicy(ctx context.Context) (PolicyStatus, error) {
	return a.status(a.call(ctx, promoteMethod, adminRequest{Token: a.token}))
}

// RollBackPolicy is Node.RollBackPolicy at the peer.
func (a Admin) RollBackPolicy(ctx context.Context) (PolicyStatus, error) {
	return a.status(a.call(ctx, rollBackMethod, adminRequest{Token: a.token}))
}

// RecordPolicy is Node.RecordPolicy at the peer, for the given time. If ctx ends sooner, the recording is lost.
func (a Admin) RecordPolicy(ctx context.Context, duration time.Duration, maxSize int) ([]byte, error) {
	return a.call(ctx, recordMethod, adminRequest{Duration: duration, MaxSize: maxSize})
}

func (a Admin) call(ctx context.Context, method string, request adminRequest, bulk ...Bulk) ([]byte, error) {
	body, err := json.Marshal(request)
	if err != nil {
		return nil, err
	}
	return a.endpoint.Call(ctx, method, body, bulk...)
}

func (a Admin) status(reply []byte, err error) (status PolicyStatus, _ error) {
	if err == nil {
		err = a.endpoint.failed("read the policy's status", WithClass(Permanent, json.Unmarshal(reply, &status)))
	}
	return status, err
}
