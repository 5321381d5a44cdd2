// Command wasm is package breaker as a plugin.
package main

import (
	"github.com/wasmlane/wasmlane/plugins/stock/breaker"
	"github.com/wasmlane/wasmlane/sdk"
)

func init() { sdk.Register(breaker.Policy()) }

func main() {}
