package stock_test

import (
	"testing"

	"github.com/wasmlane/wasmlane/plugins"
	"github.com/wasmlane/wasmlane/plugins/stock"
	"github.com/wasmlane/wasmlane/plugins/stock/internal/recent"
	"github.com/wasmlane/wasmlane/sdk/situation"
)

// The guest collects its garbage inside a hook, so what it remembers counts against that hook's budget.
func TestAdaptiveStaysWithinBudgetOnACrowdedNode(t *testing.T) {
	h := plugins.NewHost(plugins.Options{Report: func(err error) { t.Fatal(err) }})
	defer h.Close()
	wasm, err := stock.Wasm(stock.Adaptive)
	if err == nil {
		err = h.Load(t.Context(), wasm, "test")
	}
	if err != nil {
		t.Fatal(err)
	}
	in := situation.Remote(situation.TCP("eth0"), situation.TCP("eth1"), situation.TCP("eth2"), situation.TCP("eth3"))
	for in.Endpoint = range uint64(2*recent.Generation + 500) {
		plan, _ := h.Select(in)
		h.Reconfigure(situation.Tick(in, plan))
	}
	t.Logf("the slowest hook took %v", h.Info().Slowest)
}
