// Command wasm is package builtin as a plugin.
package main

import (
	"github.com/wasmlane/wasmlane/plugins/stock/builtin"
	"github.com/wasmlane/wasmlane/sdk"
)

func init() { sdk.Register(builtin.Policy()) }

func main() {}
