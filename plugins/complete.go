package plugins

import (
	"slices"

	"github.com/wasmlane/wasmlane/sdk"
)

// Complete returns a checked plan with the default rules added that apply where
// its own match nothing. It leaves plan as it is.
func Complete(plan sdk.Plan, lanes []sdk.Lane) sdk.Plan {
	ordered := lanes[slices.IndexFunc(lanes, func(lane sdk.Lane) bool { return lane.Name == plan.Ordered })]
	plan.Rules = slices.Clone(plan.Rules)
	covers := func(size uint64) bool {
		return slices.ContainsFunc(plan.Rules, func(r sdk.Rule) bool { return r.Op == sdk.OpAny && r.UpTo >= size })
	}
	if !covers(ordered.EagerHint) {
		plan.Rules = append(plan.Rules, sdk.Rule{UpTo: ordered.EagerHint, Protocol: sdk.Eager})
	}
	if !covers(sdk.AnySize) {
		plan.Rules = append(plan.Rules, sdk.Rule{UpTo: sdk.AnySize, Protocol: sdk.Rendezvous})
	}
	return plan
}
