// Command retrynow is a policy that answers every failure with "retry now".
package main

import "github.com/wasmlane/wasmlane/sdk"

func init() {
	sdk.Register(sdk.Policy{
		Name:  "retry-now",
		Retry: func(sdk.RetryInput) sdk.RetryDecision { return sdk.RetryDecision{Action: sdk.Retry} },
	})
}

func main() {}
