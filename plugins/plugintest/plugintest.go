// Package plugintest builds policies for tests, and runs their tests as wasm.
package plugintest

import (
	"testing"

	"github.com/wasmlane/wasmlane/plugins/gotool"
	"github.com/wasmlane/wasmlane/plugins/internal/testhost"
	"github.com/wasmlane/wasmlane/sdk/caller"
)

// Build compiles the policy's main package in dir to wasm with the go command,
// and fails the test if it cannot.
func Build(t testing.TB, dir string) []byte {
	t.Helper()
	wasm, err := gotool.Build(t.Context(), dir)
	if err != nil {
		t.Fatal(err)
	}
	return wasm
}

// Both runs test twice: in the subtest "native" its sdktest harnesses call the
// policy, and in "wasm" they ask the module. It is `wasmlane plugin test` for
// code that can import this library. The test must not be parallel.
func Both(t *testing.T, wasm []byte, test func(*testing.T)) {
	t.Helper()
	t.Run("native", func(t *testing.T) {
		t.Setenv(caller.TestHostEnv, "")
		test(t)
	})
	t.Run("wasm", func(t *testing.T) {
		host, err := testhost.Start(t.Context(), wasm)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() {
			host.Close()
			if !host.Used() && !t.Failed() && !t.Skipped() {
				t.Error("the test asked no sdktest harness, so nothing ran as wasm")
			}
		})
		t.Setenv(caller.TestHostEnv, host.Socket())
		test(t)
	})
}
