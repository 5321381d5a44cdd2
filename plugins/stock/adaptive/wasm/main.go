// Command wasm is package adaptive as a plugin.
package main

import (
	"github.com/wasmlane/wasmlane/plugins/stock/adaptive"
	"github.com/wasmlane/wasmlane/sdk"
)

func init() { sdk.Register(adaptive.Policy()) }

func main() {}
