package sdk_test

import (
	"fmt"
	"time"

	"github.com/wasmlane/wasmlane/sdk"
	"github.com/wasmlane/wasmlane/sdk/situation"
)

// A hook is a plain function. A plugin gives its Policy to Register, from init.
func Example() {
	policy := sdk.Policy{Name: "backups-aside", Select: func(in sdk.SelectInput) sdk.Plan {
		if sdk.Matches(in.Peer.Labels, "role=backup") {
			return sdk.Prefer(sdk.KindTCP, in.Lanes)
		}
		return sdk.BestPlan("the fastest lanes", in.Lanes)
	}}

	in := situation.Local(situation.TCP("lo"), situation.SHM())
	fmt.Println(policy.Select(in).Ordered)
	in.Peer.Labels = map[string]string{"role": "backup"}
	fmt.Println(policy.Select(in).Ordered)
	// Output:
	// shm
	// tcp/lo
}

// Rules in rising order make size ranges. Check tells whether a host would use the plan.
func ExamplePlan() {
	lanes := []sdk.Lane{situation.TCP("eth0"), situation.TCP("eth1")}
	plan := sdk.Plan{Ordered: "tcp/eth0", Reason: "stripe only the largest", Rules: []sdk.Rule{
		sdk.EagerUpTo(8 << 10),
		sdk.BulkUpTo(1 << 20),
		sdk.BulkUpTo(sdk.AnySize, sdk.Evenly(lanes...)...),
	}}
	fmt.Println("usable with both lanes:", plan.Check(lanes) == nil)
	fmt.Println("usable without eth1:", plan.Check(lanes[:1]) == nil)
	// Output:
	// usable with both lanes: true
	// usable without eth1: false
}

func ExampleBackoff() {
	for attempt := uint32(1); attempt <= 4; attempt++ {
		fmt.Println(sdk.Backoff(attempt, 10*time.Millisecond, 50*time.Millisecond).After)
	}
	// Output:
	// 10ms
	// 20ms
	// 40ms
	// 50ms
}

func ExampleParams() {
	params := sdk.Params{"Max_Size": " 64k "}
	fmt.Println(params.Size("max-size", 1024))
	fmt.Println(params.Duration("rest", 5*time.Second))
	// Output:
	// 65536 <nil>
	// 5s <nil>
}
