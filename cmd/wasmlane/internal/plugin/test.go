package plugin

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/wasmlane/wasmlane/plugins/gotool"
)

// testCommand lends its sandbox to the tests in the current folder, which are the user's own code.
func testCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "test [-- GO TEST FLAGS]",
		Short: "Run the current folder's tests natively, and again as wasm",
		Example: `  wasmlane plugin test
  wasmlane plugin test -- -v -run Select`,
		RunE: func(cmd *cobra.Command, flags []string) error {
			if len(flags) > 0 && cmd.ArgsLenAtDash() != 0 {
				return fmt.Errorf("unexpected %q; run this in the policy's folder, and put flags for go test after --", flags[0])
			}
			if err := canBuild(); err != nil {
				return err
			}
			return gotool.Test(cmd.Context(), ".", flags, cmd.OutOrStdout(), cmd.ErrOrStderr())
		},
	}
}
