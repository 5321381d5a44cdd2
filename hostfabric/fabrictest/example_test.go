package fabrictest_test

import (
	"testing"

	"github.com/wasmlane/wasmlane/hostfabric"
	"github.com/wasmlane/wasmlane/hostfabric/fabrictest"
	"github.com/wasmlane/wasmlane/hostfabric/memory"
)

var t *testing.T // the test's own

// This is the body of a driver's test.
func ExampleRun() {
	var driver hostfabric.Driver = &memory.Network{}
	fabrictest.Run(t, driver, "server:1", hostfabric.Options{})
}
