// Package plugintest builds policies for tests that load them as wasm.
package plugintest

import (
	"testing"

	"github.com/wasmlane/wasmlane/plugins/gobuild"
)

// Build compiles the policy's main package in dir to wasm with the go command,
// and fails the test if it cannot.
func Build(t testing.TB, dir string) []byte {
	t.Helper()
	wasm, err := gobuild.Policy(t.Context(), dir)
	if err != nil {
		t.Fatal(err)
	}
	return wasm
}
