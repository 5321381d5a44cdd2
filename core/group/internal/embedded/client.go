package embedded

import (
	"context"
	"encoding/json"
	"errors"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/wasmlane/wasmlane/core"
	"github.com/wasmlane/wasmlane/internal/clock"
	"github.com/wasmlane/wasmlane/internal/errlog"
)

// batching is a reader's pause for each entry that the log has. Without it,
// every rank that arrives would cost the host a call from each that came before.
const batching = 100 * time.Microsecond

const redialPause = 20 * time.Millisecond

// A Client is the group.Store of the ranks other than 0.
type Client struct {
	master     string
	client     *core.Client
	appendedTo atomic.Pointer[core.Endpoint]
}

// Reach returns a client, which dials when it is first used.
func Reach(node *core.Node, master string) *Client {
	return &Client{master: master, client: node.Client(master)}
}

// Address implements group.Store.
func (c *Client) Address() string { return c.master }

// Append implements group.Store. It waits for the host to come up.
func (c *Client) Append(ctx context.Context, job string, entry []byte) error {
	body, _ := json.Marshal(request{Job: job, Entry: entry}) // Its types cannot fail.
	ctx = errlog.Expecting(ctx, syscall.ECONNREFUSED)
	for {
		endpoint, err := c.client.Endpoint(ctx)
		if err == nil {
			_, err = c.client.CallIdempotent(ctx, method(c.master), body)
		}
		// A host that ends meanwhile may be making way for the job's next run.
		if err == nil && endpoint.Err() == nil {
			c.appendedTo.Store(endpoint)
			return nil
		}
		if err != nil && (ctx.Err() != nil || !errors.Is(err, core.ErrPeerClosed) && !errors.Is(err, core.ErrPeerLost)) {
			return err
		}
		clock.Sleep(ctx, redialPause)
	}
}

// Watch implements group.Store. It follows an Append, and fails with that host, since another would have another log.
func (c *Client) Watch(ctx context.Context, job string, each func([]byte)) error {
	endpoint := c.appendedTo.Load()
	return follow(each, func(from int) (entries [][]byte, err error) {
		clock.Sleep(ctx, time.Duration(from)*batching)
		body, _ := json.Marshal(request{Job: job, From: from}) // Its types cannot fail.
		if body, err = endpoint.Call(ctx, method(c.master), body); err == nil {
			err = json.Unmarshal(body, &entries)
		}
		return entries, err
	})
}

// Close hangs up.
func (c *Client) Close() error { return c.client.Close() }
