// Package remote is how the harness reaches a policy that runs as wasm in
// another process, so that the SDK needs no wasm runtime of its own.
//
// Each connection is one instance. The harness sends a Call and reads a Result,
// both in gob. The two ends belong to one user and trust each other.
package remote

import "github.com/wasmlane/wasmlane/sdk/abi"

// Env names the environment variable that holds the host's Unix socket.
const Env = "WASMLANE_TEST_HOST"

// A Call is one encoded question.
type Call struct {
	Hook  abi.Hook
	Input []byte
}

// A Result is the encoded answer or why there is none, and what the guest printed.
type Result struct {
	Answer  []byte
	Failure string
	Lines   []string
}
