package embedded

import (
	"context"
	"encoding/json"
	"time"

	"github.com/wasmlane/wasmlane/core"
)

// batching is a reader's pause for each entry that the log has. Without it,
// every rank that arrives would cost the host a call from each that came before.
const batching = 100 * time.Microsecond

// A Client is the group.Store of the ranks other than 0.
type Client struct {
	master string
	client *core.Client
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
	_, err := c.client.CallIdempotent(ctx, method(c.master), body)
	return err
}

// Watch implements group.Store. It fails with the host's process, since another would have another log.
func (c *Client) Watch(ctx context.Context, job string, each func([]byte)) error {
	endpoint, err := c.client.Endpoint(ctx)
	if err != nil {
		return err
	}
	return follow(each, func(from int) (entries [][]byte, err error) {
		select {
		case <-time.After(time.Duration(from) * batching):
		case <-ctx.Done():
		}
		body, _ := json.Marshal(request{Job: job, From: from}) // Its types cannot fail.
		if body, err = endpoint.Call(ctx, method(c.master), body); err == nil {
			err = json.Unmarshal(body, &entries)
		}
		return entries, err
	})
}

// Close hangs up.
func (c *Client) Close() error { return c.client.Close() }
