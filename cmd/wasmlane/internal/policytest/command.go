// Package policytest is `wasmlane plugin test`. It lends its sandbox to the tests
// of the policy in the current folder, which are the user's own code.
package policytest

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/wasmlane/wasmlane/plugins/gotool"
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
			return gotool.Test(cmd.Context(), ".", flags, cmd.OutOrStdout(), cmd.ErrOrStderr())
		},
	}
}
