package core

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"

	"github.com/wasmlane/wasmlane/internal/errlog"
	"github.com/wasmlane/wasmlane/internal/fault"
	"github.com/wasmlane/wasmlane/plugins"
)

const (
	minAdminToken = 16
	// maxAdminRequest has room for the most parameters, however JSON escapes them.
	maxAdminRequest = 256 << 10
)

// serveAdmin sets the handlers that Admin calls.
func (n *Node) serveAdmin() {
	n.handleCall(echoMethod, serveEcho)
	n.handleAdmin(snapshotMethod, n.serveSnapshot)
	n.handleAdmin(statusMethod, func(context.Context, Call, adminRequest) ([]byte, error) { return n.policyStatus() })
	n.handleAdmin(recordMethod, func(ctx context.Context, _ Call, r adminRequest) ([]byte, error) {
		ctx, cancel := context.WithTimeout(ctx, r.Duration)
		defer cancel()
		return n.recordPolicy(ctx, r.MaxSize)
	})
	n.handleChange(loadMethod, n.loadPushed)
	n.handleChange(promoteMethod, func(context.Context, Call, adminRequest) error { return n.policy.Promote() })
	n.handleChange(rollBackMethod, func(_ context.Context, call Call, _ adminRequest) error {
		return n.policy.RollBack("asked for by " + call.Endpoint.label)
	})
}

func (n *Node) handleAdmin(method string, handler func(context.Context, Call, adminRequest) ([]byte, error)) {
	n.handleCall(method, func(ctx context.Context, call Call) ([]byte, error) {
		if len(call.Request) > maxAdminRequest {
			return nil, fault.TooLarge("a request", len(call.Request), maxAdminRequest)
		}
		var request adminRequest
		if err := json.Unmarshal(call.Request, &request); err != nil {
			return nil, fmt.Errorf("a malformed request: %w", err)
		}
		return handler(ctx, call, request)
	})
}

// handleChange lets only an admin make a change, and logs each attempt.
func (n *Node) handleChange(method string, change func(context.Context, Call, adminRequest) error) {
	n.handleAdmin(method, func(ctx context.Context, call Call, request adminRequest) ([]byte, error) {
		err := n.checkAdminToken(request.Token)
		if err == nil {
			err = change(ctx, call, request)
		}
		if err != nil {
			n.report(call.Endpoint, errlog.Subject{Op: "call " + quoted(method), Peer: call.Endpoint.label}, WithClass(Permanent, err))
			return nil, err
		}
		n.config.Logger.Info("wasmlane: a peer changed the policy", "method", method, "peer", call.Endpoint.label, "policy", n.policy.Info().Name)
		return n.policyStatus()
	})
}

func (n *Node) checkAdminToken(token string) error {
	// The hashes have one length, so that the time taken tells nothing of the token's.
	want, got := sha256.Sum256([]byte(n.config.AdminToken)), sha256.Sum256([]byte(token))
	switch {
	case n.config.AdminToken == "":
		return fmt.Errorf("%w: this node takes no changes from peers, since its program has set no Config.AdminToken", fs.ErrPermission)
	case subtle.ConstantTimeCompare(want[:], got[:]) != 1:
		return fmt.Errorf("%w: the admin token is not this node's", fs.ErrPermission)
	}
	return nil
}

func (n *Node) loadPushed(ctx context.Context, call Call, request adminRequest) error {
	if len(call.Bulk) != 1 {
		return errors.New("a malformed request: it has no module")
	}
	size := call.Bulk[0].Size()
	if size < 0 || size > plugins.MaxModule {
		return fault.TooLarge("a policy", size, plugins.MaxModule)
	}
	wasm := make([]byte, size)
	if err := call.Bulk[0].Pull(ctx, 0, wasm); err != nil {
		return err
	}
	return n.loadPolicy(ctx, wasm, "a push by "+call.Endpoint.label, func(t *plugins.Terms) { *t = request.Terms })
}

func (n *Node) policyStatus() ([]byte, error) {
	status := PolicyStatus{Node: n.terms.Name}
	status.Policy, status.Rollout = n.policy.Status()
	return json.Marshal(status)
}
