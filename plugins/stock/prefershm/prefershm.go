// Package prefershm is the stock policy "prefer-shm": all traffic takes shared memory
// wherever that works.
package prefershm

import "github.com/wasmlane/wasmlane/sdk"

// Policy returns the policy.
func Policy() sdk.Policy {
	return sdk.Policy{
		Name:   "prefer-shm",
		Select: func(in sdk.SelectInput) sdk.Plan { return sdk.Prefer(sdk.KindSHM, in.Lanes) },
	}
}
