package plugin

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/flags"
	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/policyarg"
	"github.com/wasmlane/wasmlane/plugins/stock"
)

func stockCommand() *cobra.Command {
	var path string
	cmd := &cobra.Command{
		Use:   "stock [NAME]",
		Short: "List the stock policies, or write one to a file",
		Example: `  wasmlane plugin stock
  wasmlane plugin stock prefer-tcp -o policy.wasm`,
		ValidArgs: stock.Names(),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 && path == "" {
				fmt.Fprintln(cmd.OutOrStdout(), strings.Join(stock.Names(), "\n"))
				return nil
			}
			if err := oneArgument(cmd, args); err != nil {
				return err
			}
			name, _ := policyarg.CutStock(args[0])
			wasm, err := stock.Wasm(name)
			out := output(cmp.Or(path, name+".wasm"))
			if err := cmp.Or(err, out.check()); err != nil {
				return err
			}
			return out.replace(wasm, cmd.OutOrStdout())
		},
	}
	cmd.Flags().VarP(flags.Text(&path, "FILE"), "output", "o", "write the module here (default NAME.wasm)")
	return cmd
}
