// Package gotool builds and tests a policy written in Go, with the go command, as
// `wasmlane plugin build` and `wasmlane plugin test` do. It runs the policy's tests,
// which are trusted like any of the user's code.
package gotool

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// Build compiles the main package in dir as a stripped module. The bytes depend
// on the source and the Go release, not on the checkout's path or history.
func Build(ctx context.Context, dir string) ([]byte, error) {
	tmp, err := os.MkdirTemp("", "wasmlane-build-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(tmp) }()

	file := filepath.Join(tmp, "policy.wasm")
	cmd := exec.CommandContext(ctx, "go", "build", "-buildmode=c-shared", "-trimpath", "-ldflags=-s -w -buildid=", "-o", file, ".")
	cmd.Dir = dir
	// Setting GOFLAGS also drops the caller's, such as -race or -cover.
	cmd.Env = append(cmd.Environ(), "GOOS=wasip1", "GOARCH=wasm", "CGO_ENABLED=0", "GOFLAGS=-buildvcs=false", "GOEXPERIMENT=", "GOWASM=")
	if output, err := cmd.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("build the policy in %s: %w\n%s", dir, err, output)
	}
	return os.ReadFile(file)
}
