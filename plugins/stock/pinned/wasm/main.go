// Command wasm is package pinned as a plugin.
package main

import (
	"github.com/wasmlane/wasmlane/plugins/stock/pinned"
	"github.com/wasmlane/wasmlane/sdk"
)

func init() { sdk.Register(pinned.Policy()) }

func main() {}
