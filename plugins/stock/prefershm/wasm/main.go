// Command wasm is package prefershm as a plugin.
package main

import (
	"github.com/wasmlane/wasmlane/plugins/stock/prefershm"
	"github.com/wasmlane/wasmlane/sdk"
)

func init() { sdk.Register(prefershm.Policy()) }

func main() {}
