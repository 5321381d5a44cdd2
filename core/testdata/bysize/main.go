// Command bysize is a policy that moves an endpoint to TCP once it has seen
// payloads of 512 to 1023 bytes, and answers every failure with "retry now",
// or with "give up" if its parameter "retry" is "never".
package main

import "github.com/wasmlane/wasmlane/sdk"

var onFailure = sdk.Retry

func init() {
	sdk.Register(sdk.Policy{
		Name: "by-size",
		Start: func(s sdk.Start) error {
			if s.Params.String("retry", "now") == "never" {
				onFailure = sdk.GiveUp
			}
			return nil
		},
		Reconfigure: func(in sdk.ReconfigureInput) (sdk.Plan, bool) {
			plan := sdk.Prefer(sdk.KindTCP, in.Lanes)
			plan.Reason = "saw the size"
			return plan, in.Sizes[10] > 0
		},
		Retry: func(sdk.RetryInput) sdk.RetryDecision { return sdk.RetryDecision{Action: onFailure} },
	})
}

func main() {}
