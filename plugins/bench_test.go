package plugins_test

import (
	"testing"

	"github.com/wasmlane/wasmlane/plugins"
	"github.com/wasmlane/wasmlane/plugins/stock"
	"github.com/wasmlane/wasmlane/sdk"
	"github.com/wasmlane/wasmlane/sdk/situation"
)

// BenchmarkDecision is one question with its encoding, budgets and checks.
func BenchmarkDecision(b *testing.B) {
	endpoint := both()
	tick := situation.Tick(endpoint, sdk.BestPlan("", endpoint.Lanes))
	failure := situation.Failure(sdk.TargetLane, sdk.Temporary, 3)
	for _, engine := range []string{"native", "wasm"} {
		h := newHost(b)
		if engine == "wasm" {
			h.load(stockWasm(b, stock.Default))
		}
		run := func(hook string, ask func()) {
			b.Run(engine+"/"+hook, func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					ask()
				}
				h.wantNoReports()
			})
		}
		run("select", func() { h.Select(endpoint) })
		run("retry", func() { h.Retry(0, failure) })
		run("reconfigure", func() { h.Reconfigure(tick) })
	}
}

// BenchmarkReload is a swap to a module that the host has compiled.
func BenchmarkReload(b *testing.B) {
	h := newHost(b)
	policies := [][]byte{stockWasm(b, stock.PreferSHM), stockWasm(b, stock.PreferTCP)}
	h.load(policies[0])
	h.load(policies[1])
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		h.load(policies[i%2])
	}
}

// BenchmarkFirstLoad is a new host's first Load, from the cache on disk.
func BenchmarkFirstLoad(b *testing.B) {
	wasm := stockWasm(b, stock.Default)
	newHost(b).load(wasm)
	for b.Loop() {
		h := newHost(b)
		h.load(wasm)
		h.Close()
	}
}

func BenchmarkNewHost(b *testing.B) {
	for b.Loop() {
		plugins.NewHost(plugins.Options{}).Close()
	}
}
