// Package plugin is `wasmlane plugin`: the commands that make, build, test and check a
// policy on the author's machine. They need no checkout and no network. What a
// module says of itself is not trusted, and is printed as plain text.
package plugin

import (
	"fmt"

	"github.com/spf13/cobra"
)

// Command returns `wasmlane plugin`.
func Command() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "plugin",
		Short: "Write, check and roll out wasm policies",
		Example: `  wasmlane plugin new my-policy && cd my-policy
  wasmlane plugin build && wasmlane plugin check policy.wasm
  wasmlane plugin push policy.wasm 10.0.0.5:7400`,
	}
	cmd.AddCommand(newCommand(), buildCommand(), testCommand(), checkCommand(), stockCommand())
	return cmd
}

func oneArgument(cmd *cobra.Command, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("got %d arguments for `%s`", len(args), cmd.Use)
	}
	return nil
}
