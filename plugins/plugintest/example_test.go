package plugintest_test

import (
	"testing"

	"github.com/wasmlane/wasmlane/plugins/plugintest"
	"github.com/wasmlane/wasmlane/sdk"
	"github.com/wasmlane/wasmlane/sdk/sdktest"
)

var t *testing.T // the test's own

// This is the body of a test beside a policy's main.go. It tries the policy natively, and then as wasm.
func ExampleBoth() {
	plugintest.Both(t, plugintest.Build(t, "."), func(t *testing.T) {
		sdktest.New(t, sdk.Registered()).Try()
	})
}
