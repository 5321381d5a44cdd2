// Package plugin is `wasmlane plugin`: the commands that make, build and check a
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
		// Without these two, cobra answers a mistyped subcommand with the help and status 0.
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newCommand(), buildCommand(), checkCommand(), stockCommand())
	return cmd
}

func oneArgument(cmd *cobra.Command, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("got %d arguments; the usage is %s", len(args), cmd.UseLine())
	}
	return nil
}
