// Command bysize is a policy that moves an endpoint to TCP once it has seen
// payloads of 512 to 1023 bytes, and always wants to retry at once.
package main

import "github.com/wasmlane/wasmlane/sdk"

func init() {
	sdk.Register(sdk.Policy{
		Name: "by-size",
		Reconfigure: func(in sdk.ReconfigureInput) (sdk.Plan, bool) {
			plan := sdk.Prefer(sdk.KindTCP, in.Lanes)
			plan.Reason = "saw the size"
			return plan, in.Sizes[10] > 0
		},
		Retry: func(sdk.RetryInput) sdk.RetryDecision { return sdk.RetryDecision{Action: sdk.Retry} },
	})
}

func main() {}
