package stock_test

import (
	"fmt"
	"log"

	"github.com/wasmlane/wasmlane/plugins/stock"
	"github.com/wasmlane/wasmlane/plugins/stock/pinned"
	"github.com/wasmlane/wasmlane/sdk"
	"github.com/wasmlane/wasmlane/sdk/situation"
)

// The module is ready for core.Node.LoadPolicy, or to be written to a watched file.
func ExampleWasm() {
	wasm, err := stock.Wasm(stock.Adaptive)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%q\n", wasm[:4])
	// Output: "\x00asm"
}

// Each package beneath this one has a function Policy, on which a policy of your own can build.
func Example_extend() {
	policy := pinned.Policy()
	byLabel := policy.Select
	policy.Name = "pinned-between-hosts"
	policy.Select = func(in sdk.SelectInput) sdk.Plan {
		if in.Peer.Local {
			return sdk.BestPlan("local peers are never pinned", in.Lanes)
		}
		return byLabel(in)
	}

	// A plugin would call sdk.Register(policy), and leave this to the host.
	if err := policy.Start(sdk.Start{Params: sdk.Params{"default": "eth1"}}); err != nil {
		log.Fatal(err)
	}
	fmt.Println(policy.Select(situation.Remote(situation.TCP("eth0"), situation.TCP("eth1"))).Ordered)
	fmt.Println(policy.Select(situation.Local(situation.TCP("eth1"), situation.SHM())).Ordered)
	// Output:
	// tcp/eth1
	// shm
}
