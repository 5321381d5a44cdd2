// Package plugin is `wasmlane plugin`: the commands that make, build and check a
// policy on the author's machine. They need no checkout and no network. What a
// module says of itself is not trusted, and is printed as plain text.
package plugin

import "github.com/spf13/cobra"

// Command returns `wasmlane plugin`.
func Command() *cobra.Command {
	return &cobra.Command{
		Use:   "plugin",
		Short: "Write, check and roll out wasm policies",
		// Without these two, cobra answers a mistyped subcommand with the help and status 0.
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
}
