// Package jobview is `wasmlane dashboard`, which serves one page for the nodes of
// a job. It holds the nodes' key and no admin token. docs/dashboard.md is the manual.
package jobview

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/flags"
	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/remote"
	"github.com/wasmlane/wasmlane/dashboard"
)

// tokenVariable fixes the token. A flag would show it to every user of the machine.
const tokenVariable = "WASMLANE_DASHBOARD_TOKEN"

type options struct {
	credentials remote.Credentials
	listen      string
	hosts       []string
}

// Command returns `wasmlane dashboard`.
func Command() *cobra.Command {
	var o options
	cmd := &cobra.Command{
		Use:   "dashboard ADDR...",
		Short: "Show running nodes in a browser, a whole job on one page",
		Long: "Show running nodes in a browser, a whole job on one page. ADDR is where a node listens; it needs no HTTP port.\n" +
			"The page's token is random, unless " + tokenVariable + " sets it.",
		Example: "  wasmlane dashboard 10.0.0.5:7400 10.0.0.6:7400",
		RunE:    o.run,
	}
	cmd.Flags().Var(flags.Text(&o.listen, "ADDR"), "listen", "serve the page at this host and port (default: a free loopback port)")
	cmd.Flags().StringSliceVar(&o.hosts, "allow-host", nil, "let browsers use this `NAME` for the page's host; may be repeated")
	o.credentials.AddFlags(cmd)
	return cmd
}

func (o *options) run(cmd *cobra.Command, args []string) error {
	addresses, err := remote.Addresses(args)
	if err != nil {
		return err
	}
	node, err := o.credentials.Open()
	if err != nil {
		return err
	}
	defer node.Close()
	url, err := dashboard.ServeJob(cmd.Context(), node, addresses,
		dashboard.WithAddress(o.listen), dashboard.WithHosts(o.hosts...), dashboard.WithToken(os.Getenv(tokenVariable)))
	if err != nil {
		return err
	}
	fmt.Fprintf(cmd.OutOrStdout(), "Dashboard: %s\nCtrl-C ends it.\n", url)
	<-cmd.Context().Done()
	return nil
}
