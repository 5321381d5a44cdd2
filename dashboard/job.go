package dashboard

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"

	"github.com/wasmlane/wasmlane/core"
	"github.com/wasmlane/wasmlane/dashboard/internal/api"
	"github.com/wasmlane/wasmlane/dashboard/internal/monitor"
)

// NewJob returns one dashboard for the nodes that listen at addresses. It reaches them by
// sessions from via, which must have their key, and asks each for snapshots until
// [Handler.Close]. A node that does not answer is marked, and asked again.
//
// An admin token that a user presents goes to the node concerned, which compares it with
// its Config.AdminToken. So via should have Config.Encryption set to core.EncryptAlways.
func NewJob(via *core.Node, addresses []string, options ...Option) (*Handler, error) {
	s := settingsOf(options)
	if s.adminToken != "" {
		return nil, errors.New("dashboard: a job's nodes check their own admin tokens, so leave out WithAdminToken")
	}
	if len(addresses) == 0 {
		return nil, errors.New("dashboard: a job needs the address of at least one node")
	}
	clients := jobClients{}
	var distinct []string
	for _, address := range addresses {
		address = strings.TrimSpace(address)
		if _, _, err := net.SplitHostPort(address); err != nil {
			clients.close()
			return nil, fmt.Errorf("dashboard: %w", err)
		}
		if clients[address] == nil {
			clients[address], distinct = via.Client(address), append(distinct, address)
		}
	}
	h := newHandler(s)
	h.sampling.Go(func() {
		<-h.life.Done()
		clients.close()
	})
	h.route(monitor.NewJob(h.life, &h.sampling, distinct, clients.snapshot), clients.admin, "")
	return h, nil
}

// jobClients holds a client for each of a job's addresses, so that no request can name another.
type jobClients map[string]*core.Client

func (c jobClients) snapshot(ctx context.Context, address string, scope core.Scope) (core.Snapshot, error) {
	endpoint, err := c[address].Endpoint(ctx)
	if err != nil {
		return core.Snapshot{}, err
	}
	return endpoint.Admin("").SnapshotOf(ctx, scope)
}

func (c jobClients) admin(ctx context.Context, address, token string) (api.Admin, error) {
	if c[address] == nil {
		return nil, api.ErrNoSuchNode
	}
	ctx, cancel := context.WithTimeout(ctx, monitor.Patience)
	defer cancel()
	endpoint, err := c[address].Endpoint(ctx)
	if err != nil {
		return nil, err
	}
	return endpoint.Admin(token), nil
}

// close waits for all at once, since each silent node takes its time.
func (c jobClients) close() {
	var closing sync.WaitGroup
	for _, client := range c {
		closing.Go(func() { client.Close() })
	}
	closing.Wait()
}
