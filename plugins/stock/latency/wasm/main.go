// Command wasm is package latency as a plugin.
package main

import (
	"github.com/wasmlane/wasmlane/plugins/stock/latency"
	"github.com/wasmlane/wasmlane/sdk"
)

func init() { sdk.Register(latency.Policy()) }

func main() {}
