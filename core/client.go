package core

import (
	"context"
	"errors"
	"net"
	"sync"

	"github.com/wasmlane/wasmlane/internal/errlog"
	"github.com/wasmlane/wasmlane/internal/fault"
	"github.com/wasmlane/wasmlane/sdk"
)

// A Client reaches whichever process listens at an address. It dials when it is
// first used and again after its endpoint has ended, and retries failures as the
// policy says, so that a server's restart needs no code from its user.
type Client struct {
	node    *Node
	address string
	// ctx ends with Close, and with it every dial and pause.
	ctx     context.Context
	cancel  context.CancelFunc
	dialing chan struct{} // a lock that a context can give up on

	mu       sync.Mutex
	endpoint *Endpoint
}

// Client returns a client for the node at address, a host and port.
func (n *Node) Client(address string) *Client {
	c := &Client{node: n, address: address, dialing: make(chan struct{}, 1)}
	c.ctx, c.cancel = context.WithCancel(n.ctx)
	return c
}

func (c *Client) current() *Endpoint {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.endpoint == nil || c.endpoint.session.Err() != nil {
		return nil
	}
	return c.endpoint
}

// Endpoint returns the current endpoint, and dials if there is none.
func (c *Client) Endpoint(ctx context.Context) (*Endpoint, error) {
	if e := c.current(); e != nil {
		return e, nil
	}
	ctx, release := closingWith(ctx, c.ctx)
	defer release()
	if !acquire(ctx, c.dialing) {
		return nil, describe(c.subject("dial"), fault.NotSent(context.Cause(ctx)))
	}
	defer func() { <-c.dialing }()
	if e := c.current(); e != nil {
		return e, nil
	}
	e, err := c.node.Dial(ctx, c.address)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.endpoint = e
	return e, nil
}

func (c *Client) subject(op string) errlog.Subject {
	return errlog.Subject{Op: op, Peer: fault.Printable(c.address)}
}

// Send is Endpoint.Send, tried again if the message was not sent. Messages that
// a dead server had not handled are lost with it; only a Call confirms that one was.
func (c *Client) Send(ctx context.Context, id HandlerID, header []byte, payload ...[]byte) error {
	return c.retry(ctx, false, func(e *Endpoint) error { return e.Send(ctx, id, header, payload...) })
}

// Call is Endpoint.Call, tried again if it was not sent, was refused, or its
// handler returned a Temporary or Refused error. It never repeats a call whose outcome is unknown.
func (c *Client) Call(ctx context.Context, method string, request []byte, bulk ...Bulk) ([]byte, error) {
	return c.call(ctx, false, method, request, bulk)
}

// CallIdempotent is Call for a request that may run twice. It is also tried again if its outcome is unknown.
func (c *Client) CallIdempotent(ctx context.Context, method string, request []byte, bulk ...Bulk) ([]byte, error) {
	return c.call(ctx, true, method, request, bulk)
}

func (c *Client) call(ctx context.Context, idempotent bool, method string, request []byte, bulk []Bulk) (reply []byte, err error) {
	err = c.retry(ctx, idempotent, func(e *Endpoint) (err error) {
		reply, err = e.Call(ctx, method, request, bulk...)
		return err
	})
	return reply, err
}

func (c *Client) retry(ctx context.Context, idempotent bool, try func(*Endpoint) error) error {
	attempts := retries{node: c.node, input: sdk.RetryInput{Target: sdk.TargetCall, Address: c.address}}
	var subject errlog.Subject
	var unknown, last error
	for {
		e, err := c.Endpoint(ctx)
		if err == nil {
			err = try(e)
		}
		failure, failed := errors.AsType[*Error](err)
		if !failed {
			if attempts.input.Attempt > 0 {
				c.node.errors.Recover(subject)
			}
			return nil
		}
		class := ClassOf(err)
		if class == OutcomeUnknown {
			unknown = ErrOutcomeUnknown
		}
		// Dial has done its own retrying.
		retriable := e != nil && class != Permanent && (class != OutcomeUnknown || idempotent)
		if retriable && c.ended(ctx) == nil {
			subject, last = c.subject(failure.Op), failure.Err
			c.node.report(e, subject, WithClass(class, last))
			attempts.endpoint = e.id
			if c.pause(ctx, &attempts, err) {
				continue
			}
			failure.Err = attempts.explain(last)
		}
		switch ended := c.ended(ctx); {
		case ended == nil:
		case errors.Is(failure.Err, ended) && last != nil:
			failure.Err = withLastFailure(failure.Err, last)
		case !errors.Is(failure.Err, ended) && retriable:
			failure.Err = withLastFailure(ended, failure.Err)
		}
		// An earlier attempt may have run, whatever became of the last.
		if unknown != nil {
			failure.Outcome = unknown
		}
		return failure
	}
}

// ended returns why no more attempts are wanted, if so.
func (c *Client) ended(ctx context.Context) error {
	if c.ctx.Err() != nil {
		return net.ErrClosed
	}
	return ctx.Err()
}

func (c *Client) pause(ctx context.Context, attempts *retries, failure error) bool {
	ctx, release := closingWith(ctx, c.ctx)
	defer release()
	return attempts.wait(ctx, failure, 0) != sdk.GiveUp
}

// Close closes the current endpoint, and makes every call fail with net.ErrClosed.
func (c *Client) Close() error {
	c.cancel()
	c.dialing <- struct{}{}
	defer func() { <-c.dialing }()
	if e := c.current(); e != nil {
		return e.Close()
	}
	return nil
}
