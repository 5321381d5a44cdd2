package sdktest_test

import (
	"testing"

	"github.com/wasmlane/wasmlane/sdk"
	"github.com/wasmlane/wasmlane/sdk/sdktest"
	"github.com/wasmlane/wasmlane/sdk/situation"
)

var t *testing.T // the test's own

// This is the body of a test beside a policy's main.go.
func Example() {
	policy := sdktest.New(t, sdk.Registered())
	policy.Try()
	if plan := policy.Select(situation.Local(situation.SHM(), situation.TCP("lo"))); plan.Ordered != "shm" {
		t.Errorf("messages take %s", plan.Ordered)
	}
}
