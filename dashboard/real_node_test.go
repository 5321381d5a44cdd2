package dashboard_test

import (
	"crypto/rand"
	"log/slog"
	"testing"

	"github.com/wasmlane/wasmlane/core"
	"github.com/wasmlane/wasmlane/plugins/stock"
)

const adminToken = "an admin's token: 100% +é"

var clusterKey = []byte(rand.Text() + rand.Text())[:core.KeySize]

// openNode returns a real node that listens on loopback until the test ends.
func openNode(t *testing.T, name string) (node *core.Node, address string) {
	t.Helper()
	node, err := core.Open(core.Config{Name: name, Key: clusterKey, AdminToken: adminToken, Spinners: -1, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { node.Close() })
	if address, err = node.Listen("127.0.0.1:0"); err != nil {
		t.Fatal(err)
	}
	return node, address
}

func dial(t *testing.T, node *core.Node, address string) *core.Endpoint {
	t.Helper()
	endpoint, err := node.Dial(t.Context(), address)
	if err != nil {
		t.Fatal(err)
	}
	return endpoint
}

func stockWasm(t *testing.T, name string) []byte {
	t.Helper()
	wasm, err := stock.Wasm(name)
	if err != nil {
		t.Fatal(err)
	}
	return wasm
}
