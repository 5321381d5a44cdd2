// Command giveup is a policy that never retries.
package main

import "github.com/wasmlane/wasmlane/sdk"

func init() {
	sdk.Register(sdk.Policy{
		Name:  "give-up",
		Retry: func(sdk.RetryInput) sdk.RetryDecision { return sdk.RetryDecision{Action: sdk.GiveUp} },
	})
}

func main() {}
