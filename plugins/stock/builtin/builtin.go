// Package builtin is the policy that answers when no plugin does. The host links
// it natively, and the stock policy "default" is the same source as wasm.
package builtin

import (
	"time"

	"github.com/wasmlane/wasmlane/sdk"
)

const (
	firstWait = 2 * time.Millisecond
	// A caller is waiting for a dial or a call, so it is repeated sooner than a lane.
	longestDialWait = 250 * time.Millisecond
	longestLaneWait = time.Second
	// dialPatience ends a dial or call whose caller set no deadline.
	dialPatience = 3 * time.Second
)

// Policy returns the policy. It keeps no state, so any goroutine may call its hooks.
func Policy() sdk.Policy {
	return sdk.Policy{Name: "default", Select: selectPlan, Retry: retry, Reconfigure: keep}
}

func selectPlan(in sdk.SelectInput) sdk.Plan {
	if len(in.Lanes) == 1 {
		return sdk.NewPlan("the only lane", in.Lanes[0])
	}
	return sdk.BestPlan("lowest latency for messages, highest bandwidth for bulk", in.Lanes)
}

func retry(in sdk.RetryInput) sdk.RetryDecision {
	switch {
	case in.Class == sdk.Permanent:
		return sdk.RetryDecision{Action: sdk.GiveUp}
	case in.Target == sdk.TargetLane:
		return sdk.Backoff(in.Attempt, firstWait, longestLaneWait)
	case in.Remaining == 0 && in.Elapsed >= dialPatience:
		return sdk.RetryDecision{Action: sdk.GiveUp}
	}
	return sdk.Backoff(in.Attempt, firstWait, longestDialWait)
}

// keep never changes a plan: selectPlan uses only nominal figures, which no tick
// alters, and the plan in force may be a plugin's.
func keep(sdk.ReconfigureInput) (sdk.Plan, bool) { return sdk.Plan{}, false }
