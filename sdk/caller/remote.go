package caller

import "github.com/wasmlane/wasmlane/sdk/abi"

// TestHostEnv names the environment variable that holds the Unix socket of a process
// that runs the policy as wasm, so that the SDK needs no wasm runtime of its own.
//
// Each connection is one instance. The harness sends a RemoteCall and reads a
// RemoteResult, both in gob. The two ends belong to one user and trust each other.
const TestHostEnv = "WASMLANE_TEST_HOST"

// A RemoteCall is one encoded question.
type RemoteCall struct {
	Hook  abi.Hook
	Input []byte
}

// A RemoteResult is the encoded answer or why there is none, and what the guest printed.
type RemoteResult struct {
	Answer  []byte
	Failure string
	Lines   []string
}
