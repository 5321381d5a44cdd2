package etcd

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"

	"github.com/wasmlane/wasmlane/core"
	"github.com/wasmlane/wasmlane/internal/clock"
)

// A Client is a core.Client for whichever address a name leads to. Calls wait
// while the name is not registered, and keep to the last address while etcd is down.
// Any goroutine may use it.
type Client struct {
	store  *Store
	node   *core.Node
	name   string
	target atomic.Pointer[target]

	life       context.Context
	cancel     func()
	goroutines sync.WaitGroup
}

// A target is one period of a name's life.
type target struct {
	address string
	// client is nil if there is no address, and then absent says why.
	client *core.Client
	absent error
	// over is closed once the next target is in place.
	over chan struct{}
}

// Client returns a client for the service of that name, which it reaches through node.
func (s *Store) Client(node *core.Node, name string) (*Client, error) {
	folder, err := s.nameFolder(name)
	if err != nil {
		return nil, failed("client", err)
	}
	c := &Client{store: s, node: node, name: name}
	c.life, c.cancel = s.bound(context.Background())
	c.target.Store(&target{absent: fmt.Errorf("no answer from %s", s.link.endpoints()), over: make(chan struct{})})
	c.goroutines.Go(func() {
		for c.life.Err() == nil {
			c.follow(folder)
			clock.Sleep(c.life, retryPause)
		}
		c.move("", net.ErrClosed)
	})
	return c, nil
}

// follow looks the name up and returns when it changes, or after one TTL: a watch on a silent connection never ends.
func (c *Client) follow(folder string) {
	address, revision, err := c.store.latest(c.life, folder)
	ctx, cancel := context.WithTimeout(c.life, c.store.ttl)
	defer cancel()
	if err == nil || errors.Is(err, ErrNotRegistered) {
		c.move(address, err)
		<-c.store.link.changes(ctx, folder, revision)
	} else if ctx.Err() == nil {
		c.store.link.logger.Error("etcd refuses to look a name up", "name", c.name, "error", err)
		if c.target.Load().client == nil {
			c.move("", err)
		}
		<-ctx.Done()
	}
}

func (c *Client) move(address string, absent error) {
	old, next := c.target.Load(), &target{address: address, absent: absent, over: make(chan struct{})}
	switch {
	case address == old.address && errors.Is(old.absent, absent):
		return
	case absent == nil:
		next.client = c.node.Client(address)
	}
	c.target.Store(next)
	close(old.over)
	if errors.Is(absent, ErrNotRegistered) {
		c.store.link.logger.Warn("a name is not registered; calls wait for it", "name", c.name)
	}
	if old.client != nil {
		c.goroutines.Go(func() { c.retire(old.client) })
	}
}

// retire gives the calls under way one TTL to finish, if the old server still lives.
func (c *Client) retire(old *core.Client) {
	defer old.Close()
	noDial, cancel := context.WithCancel(context.Background())
	cancel()
	if e, err := old.Endpoint(noDial); err == nil {
		grace, cancel := context.WithTimeout(c.life, c.store.ttl)
		defer cancel()
		select {
		case <-e.Done():
		case <-grace.Done():
		}
	}
}

// do tries at the name's address, and again at the next if the name moved and that is safe.
func (c *Client) do(ctx context.Context, op string, idempotent bool, try func(*core.Client) error) error {
	outcome := core.ErrNotSent
	for {
		t := c.target.Load()
		if t.client == nil {
			if cause := c.await(ctx, t); cause != nil {
				return &core.Error{Op: op, Peer: fmt.Sprintf("%q", c.name), Outcome: outcome, Err: cause}
			}
			continue
		}
		err := try(t.client)
		failure, ok := errors.AsType[*core.Error](err)
		if !ok {
			return err
		}
		class := core.ClassOf(err)
		if class == core.OutcomeUnknown {
			outcome = core.ErrOutcomeUnknown
		}
		safe := class != core.Permanent && (class != core.OutcomeUnknown || idempotent)
		if !safe || c.target.Load() == t || ctx.Err() != nil {
			// An earlier attempt may have run, whatever became of the last.
			if errors.Is(outcome, core.ErrOutcomeUnknown) {
				failure.Outcome = outcome
			}
			return failure
		}
	}
}

// await waits for the end of a target that has no address.
func (c *Client) await(ctx context.Context, t *target) error {
	select {
	case <-t.over:
		return nil
	case <-c.life.Done():
		return net.ErrClosed
	case <-ctx.Done():
		return fmt.Errorf("%w; etcd: %w", context.Cause(ctx), t.absent)
	}
}

// Endpoint returns an endpoint to the name's present holder. It is closed after the name has moved.
func (c *Client) Endpoint(ctx context.Context) (e *core.Endpoint, err error) {
	err = c.do(ctx, "dial", false, func(at *core.Client) (err error) {
		e, err = at.Endpoint(ctx)
		return err
	})
	return e, err
}

// Send is core.Client.Send.
func (c *Client) Send(ctx context.Context, id core.HandlerID, header []byte, payload ...[]byte) error {
	return c.do(ctx, "send", false, func(at *core.Client) error { return at.Send(ctx, id, header, payload...) })
}

// Call is core.Client.Call. It never repeats a call whose outcome is unknown.
func (c *Client) Call(ctx context.Context, method string, request []byte, bulk ...core.Bulk) (reply []byte, err error) {
	err = c.do(ctx, "call", false, func(at *core.Client) (err error) {
		reply, err = at.Call(ctx, method, request, bulk...)
		return err
	})
	return reply, err
}

// CallIdempotent is Call for a request that may run twice, also at two holders of the name.
func (c *Client) CallIdempotent(ctx context.Context, method string, request []byte, bulk ...core.Bulk) (reply []byte, err error) {
	err = c.do(ctx, "call", true, func(at *core.Client) (err error) {
		reply, err = at.CallIdempotent(ctx, method, request, bulk...)
		return err
	})
	return reply, err
}

// Close closes the endpoints, and makes every call fail with net.ErrClosed.
func (c *Client) Close() error {
	c.cancel()
	c.goroutines.Wait()
	return nil
}
