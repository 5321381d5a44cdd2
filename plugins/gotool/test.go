package gotool

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"

	"github.com/wasmlane/wasmlane/plugins/internal/testhost"
	"github.com/wasmlane/wasmlane/sdk/caller"
)

// Test runs go test with flags on the policy in dir twice: natively, and then
// with its sdktest harnesses asking the built module, in the real sandbox.
func Test(ctx context.Context, dir string, flags []string, stdout, stderr io.Writer) error {
	goTest := func(how, socket string) error {
		fmt.Fprintf(stdout, "== %s\n", how)
		cmd := exec.CommandContext(ctx, "go", append([]string{"test", "."}, flags...)...)
		cmd.Dir, cmd.Stdout, cmd.Stderr = dir, stdout, stderr
		cmd.Env = append(cmd.Environ(), caller.TestHostEnv+"="+socket)
		if err := cmd.Run(); err != nil {
			return fmt.Errorf("the tests fail %s: %w", how, err)
		}
		return nil
	}
	if err := goTest("natively", ""); err != nil {
		return err
	}
	wasm, err := Build(ctx, dir)
	if err != nil {
		return err
	}
	host, err := testhost.Start(ctx, wasm)
	if err != nil {
		return err
	}
	defer host.Close()
	if err := goTest("as wasm", host.Socket()); err != nil {
		return err
	}
	if !host.Used() {
		return errors.New("nothing ran as wasm; a test must ask the policy through sdktest.New")
	}
	return nil
}
