// Package prefertcp is the stock policy "prefer-tcp": all traffic takes TCP
// wherever that works.
package prefertcp

import "github.com/wasmlane/wasmlane/sdk"

// Policy returns the policy.
func Policy() sdk.Policy {
	return sdk.Policy{
		Name:   "prefer-tcp",
		Select: func(in sdk.SelectInput) sdk.Plan { return sdk.Prefer(sdk.KindTCP, in.Lanes) },
	}
}
