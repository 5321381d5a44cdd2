package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/child"
)

func keygenCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "keygen",
		Short:   "Print a new cluster key, for WASMLANE_KEY",
		Example: `  export WASMLANE_KEY="$(wasmlane keygen)"`,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := fmt.Fprintf(cmd.OutOrStdout(), "%x\n", child.NewKey())
			return err
		},
	}
}
