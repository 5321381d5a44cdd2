// Command wasm is every stock policy as one plugin. Package bundle says how one is chosen.
package main

import (
	"strings"

	"github.com/wasmlane/wasmlane/plugins/stock/adaptive"
	"github.com/wasmlane/wasmlane/plugins/stock/bandwidth"
	"github.com/wasmlane/wasmlane/plugins/stock/breaker"
	"github.com/wasmlane/wasmlane/plugins/stock/builtin"
	"github.com/wasmlane/wasmlane/plugins/stock/internal/bundle"
	"github.com/wasmlane/wasmlane/plugins/stock/latency"
	"github.com/wasmlane/wasmlane/plugins/stock/pinned"
	"github.com/wasmlane/wasmlane/plugins/stock/prefershm"
	"github.com/wasmlane/wasmlane/plugins/stock/prefertcp"
	"github.com/wasmlane/wasmlane/sdk"
)

// chosen is a variable, so that the compiler leaves its text in the module's data.
var chosen = bundle.Slot

func init() {
	for _, policy := range []sdk.Policy{
		builtin.Policy(), prefershm.Policy(), prefertcp.Policy(),
		latency.Policy(), bandwidth.Policy(), adaptive.Policy(), pinned.Policy(), breaker.Policy(),
	} {
		if policy.Name == strings.TrimSpace(chosen) {
			sdk.Register(policy)
		}
	}
}

func main() {}
