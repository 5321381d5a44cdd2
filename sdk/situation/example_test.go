package situation_test

import (
	"fmt"

	"github.com/wasmlane/wasmlane/sdk"
	"github.com/wasmlane/wasmlane/sdk/situation"
)

// An input is a plain value, so a test changes what it cares about.
func Example() {
	slow := situation.TCP("eth0")
	slow.Latency *= 10
	in := situation.Remote(slow, situation.TCP("eth1"))
	fmt.Println(sdk.BestPlan("the fastest lanes", in.Lanes).Ordered)
	// Output: tcp/eth1
}
