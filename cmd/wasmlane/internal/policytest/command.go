// Package policytest is `wasmlane plugin test`. It lends its sandbox to the tests
// of the policy in the current folder, which are the user's own code.
package policytest

import (
	"errors"
	"fmt"
	"os/exec"

	"github.com/spf13/cobra"

	"github.com/wasmlane/wasmlane/plugins/gobuild"
	"github.com/wasmlane/wasmlane/plugins/testhost"
	"github.com/wasmlane/wasmlane/sdk/sdktest/remote"
)

// Command returns `wasmlane plugin test`.
func Command() *cobra.Command {
	return &cobra.Command{
		Use:   "test [-- GO TEST FLAGS]",
		Short: "Run the current folder's tests natively, and again as wasm",
		RunE: func(cmd *cobra.Command, flags []string) error {
			if len(flags) > 0 && cmd.ArgsLenAtDash() != 0 {
				return fmt.Errorf("unexpected %q; run this in the policy's folder, and put flags for go test after --", flags[0])
			}
			if err := goTest(cmd, "natively", "", flags); err != nil {
				return err
			}
			return testAsWasm(cmd, flags)
		},
	}
}

func testAsWasm(cmd *cobra.Command, flags []string) error {
	wasm, err := gobuild.Policy(cmd.Context(), ".")
	if err != nil {
		return err
	}
	host, err := testhost.Start(cmd.Context(), wasm)
	if err != nil {
		return err
	}
	defer host.Close()
	if err := goTest(cmd, "as wasm", host.Socket(), flags); err != nil {
		return err
	}
	if !host.Used() {
		return errors.New("nothing ran as wasm; a test must ask the policy through sdktest.New")
	}
	return nil
}

func goTest(cmd *cobra.Command, how, socket string, flags []string) error {
	fmt.Fprintf(cmd.OutOrStdout(), "== %s\n", how)
	test := exec.CommandContext(cmd.Context(), "go", append([]string{"test", "."}, flags...)...)
	test.Env = append(test.Environ(), remote.Env+"="+socket)
	test.Stdout, test.Stderr = cmd.OutOrStdout(), cmd.ErrOrStderr()
	if err := test.Run(); err != nil {
		return fmt.Errorf("the tests fail %s: %w", how, err)
	}
	return nil
}
