//go:build browser

package dashboard_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/wasmlane/wasmlane/core"
)

// nodeWithTraffic returns a real node that sends to another until the test ends.
func nodeWithTraffic(t *testing.T) (*core.Node, *core.Endpoint) {
	t.Helper()
	const discard core.HandlerID = 1
	receiver, address := openNode(t, "receiver")
	sender, _ := openNode(t, "sender")
	receiver.Handle(discard, func(core.Message) {})
	endpoint := dial(t, sender, address)

	var traffic sync.WaitGroup
	t.Cleanup(traffic.Wait)
	traffic.Go(func() { sendUntilDone(t.Context(), t, endpoint, discard) })
	return sender, endpoint
}

// sendUntilDone mixes eager and rendezvous sizes, and pauses so that the browser gets a core.
func sendUntilDone(ctx context.Context, t *testing.T, endpoint *core.Endpoint, id core.HandlerID) {
	payload := make([]byte, 1<<20)
	for ctx.Err() == nil {
		for _, size := range []int{8, 4 << 10, len(payload)} {
			if err := endpoint.Send(ctx, id, nil, payload[:size]); err != nil && ctx.Err() == nil {
				t.Error(err)
				return
			}
		}
		time.Sleep(time.Millisecond)
	}
}

func loadStock(t *testing.T, node *core.Node, name string) {
	t.Helper()
	if err := node.LoadPolicy(t.Context(), stockWasm(t, name)); err != nil {
		t.Fatal(err)
	}
}
