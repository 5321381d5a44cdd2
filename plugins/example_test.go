package plugins_test

import (
	"context"
	"fmt"
	"log"

	"github.com/wasmlane/wasmlane/plugins"
	"github.com/wasmlane/wasmlane/plugins/stock"
	"github.com/wasmlane/wasmlane/sdk/situation"
)

// A Host asks a module without a node, as a tool that tries policies would.
func ExampleHost() {
	host := plugins.NewHost(plugins.Options{})
	defer host.Close()
	ask := func() {
		plan, by := host.Select(situation.Local(situation.SHM(), situation.TCP("lo")))
		fmt.Println(by, "chooses", plan.Ordered)
	}
	ask()

	wasm, err := stock.Wasm(stock.PreferTCP)
	if err != nil {
		log.Fatal(err)
	}
	if err := host.Load(context.Background(), wasm, "the example"); err != nil {
		log.Fatal(err)
	}
	ask()
	// Output:
	// built-in chooses shm
	// prefer-tcp chooses tcp/lo
}
