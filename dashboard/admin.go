package dashboard

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/wasmlane/wasmlane/core"
	"github.com/wasmlane/wasmlane/dashboard/internal/access"
	"github.com/wasmlane/wasmlane/dashboard/internal/api"
)

const minAdminToken = 16

// A changeableNode is what [WithAdminToken] needs of a *core.Node.
type changeableNode interface {
	Node
	LoadPolicy(ctx context.Context, wasm []byte, options ...core.PolicyOption) error
	PromotePolicy() error
	RollBackPolicy() error
}

var errNoAdminToken = errors.New("the program has not passed dashboard.WithAdminToken")

// whyReadOnly returns nil if the settings let an admin change node.
func (s settings) whyReadOnly(node Node) error {
	_, changeable := node.(changeableNode)
	switch {
	case s.adminToken == "":
		return errNoAdminToken
	case len(s.adminToken) < minAdminToken:
		return fmt.Errorf("the admin token must have at least %d characters", minAdminToken)
	case s.adminToken == s.token:
		return errors.New("the admin token must differ from the token for reading, which stands in URLs")
	case !changeable:
		return errors.New("the node lacks the methods LoadPolicy, PromotePolicy and RollBackPolicy")
	}
	return nil
}

// localAdminOf checks admin tokens for a node in this process. If none can pass, readOnly says why.
func localAdminOf(node Node, s settings) (adminOf api.AdminFunc, readOnly string) {
	if err := s.whyReadOnly(node); err != nil {
		readOnly = err.Error()
	}
	return func(_ context.Context, address, token string) (api.Admin, error) {
		switch {
		case readOnly != "":
			return nil, fmt.Errorf("%w: this dashboard only reads: %s", fs.ErrPermission, readOnly)
		case !access.Same(token, s.adminToken):
			return nil, fmt.Errorf("%w: the admin token is not this dashboard's", fs.ErrPermission)
		case address != "":
			return nil, api.ErrNoSuchNode
		}
		return localAdmin{node.(changeableNode)}, nil
	}, readOnly
}

// A localAdmin gives a node in this process the methods of a core.Admin.
type localAdmin struct{ node changeableNode }

func (a localAdmin) LoadPolicy(ctx context.Context, wasm []byte, options ...core.PolicyOption) (core.PolicyStatus, error) {
	return a.after(a.node.LoadPolicy(ctx, wasm, options...))
}

func (a localAdmin) PromotePolicy(context.Context) (core.PolicyStatus, error) {
	return a.after(a.node.PromotePolicy())
}

func (a localAdmin) RollBackPolicy(context.Context) (core.PolicyStatus, error) {
	return a.after(a.node.RollBackPolicy())
}

func (a localAdmin) after(err error) (core.PolicyStatus, error) {
	return api.PolicyStatus(a.node.Snapshot()), err
}
