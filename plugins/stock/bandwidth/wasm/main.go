// Command wasm is package bandwidth as a plugin.
package main

import (
	"github.com/wasmlane/wasmlane/plugins/stock/bandwidth"
	"github.com/wasmlane/wasmlane/sdk"
)

func init() { sdk.Register(bandwidth.Policy()) }

func main() {}
