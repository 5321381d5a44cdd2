// Command wasm is package prefertcp as a plugin.
package main

import (
	"github.com/wasmlane/wasmlane/plugins/stock/prefertcp"
	"github.com/wasmlane/wasmlane/sdk"
)

func init() { sdk.Register(prefertcp.Policy()) }

func main() {}
