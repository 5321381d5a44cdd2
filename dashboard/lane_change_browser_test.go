//go:build browser

package dashboard_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/wasmlane/wasmlane/core"
	"github.com/wasmlane/wasmlane/plugins/stock"
	"github.com/wasmlane/wasmlane/sdk"
)

func TestLaneChangeShowsOnThePage(t *testing.T) {
	node, endpoint := nodeWithTraffic(t)
	b := openTab(t, serve(t, node))

	var lastReason string
	for _, step := range []struct{ policy, used, unused string }{
		{stock.PreferSHM, sdk.KindSHM, sdk.KindTCP},
		{stock.PreferTCP, sdk.KindTCP, sdk.KindSHM},
		{stock.PreferSHM, sdk.KindSHM, sdk.KindTCP},
	} {
		loadStock(t, node, step.policy)
		b.await(fmt.Sprintf(`text("#policy-name") === %[1]q && text(".planner") === %[1]q`, step.policy))
		b.await(fmt.Sprintf(`text(".ordered .lane[data-kind=%s]")`, step.used))
		b.await(fmt.Sprintf(`text(".chart[data-busy][data-kind=%s]") && !text(".chart[data-busy][data-kind=%s]")`, step.used, step.unused))
		const sending = `text(".lanes tr:has([data-kind=%s]) .number")`
		b.await(fmt.Sprintf(sending+`.endsWith("B/s") && `+sending+` === "idle"`, step.used, step.unused))

		reason := endpoint.Snapshot().Plan.Reason
		if reason == lastReason {
			t.Fatalf("%s left the reason at %q", step.policy, reason)
		}
		b.await(fmt.Sprintf(`text(".reason") === %q`, reason))
		lastReason = reason
	}
	b.wantQuietConsole()
}

// nodeWithTraffic returns a real node that sends to another until the test ends.
func nodeWithTraffic(t *testing.T) (*core.Node, *core.Endpoint) {
	t.Helper()
	key := make([]byte, 32)
	rand.Read(key)
	open := func(name string) *core.Node {
		node, err := core.Open(core.Config{Name: name, Key: key})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { node.Close() })
		return node
	}
	const discard core.HandlerID = 1
	receiver, sender := open("receiver"), open("sender")
	receiver.Handle(discard, func(core.Message) {})
	address, err := receiver.Listen("127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	endpoint, err := sender.Dial(t.Context(), address)
	if err != nil {
		t.Fatal(err)
	}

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
	wasm, err := stock.Wasm(name)
	if err == nil {
		err = node.LoadPolicy(t.Context(), wasm)
	}
	if err != nil {
		t.Fatal(err)
	}
}
