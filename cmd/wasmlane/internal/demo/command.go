// Package demo is `wasmlane demo`: eight senders in this process send to a
// second process that checks every message, while wasm policies are swapped
// and the TCP connection is cut. The dashboard shows the traffic change lane.
package demo

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/child"
	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/flags"
	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/policyarg"
	"github.com/wasmlane/wasmlane/core"
)

type options struct {
	duration time.Duration
	policy   string
	json     bool
}

// Command returns `wasmlane demo`.
func Command() *cobra.Command {
	o := options{duration: time.Minute}
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Watch checked traffic change lane as wasm policies are swapped",
		Example: `  wasmlane demo
  wasmlane demo --duration 0 --policy policy.wasm`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return run(cmd.Context(), o) },
	}
	f := cmd.Flags()
	f.Var(flags.Duration(&o.duration), "duration", "end after this long; 0 runs until Ctrl-C")
	policyarg.AddFlag(cmd, &o.policy, "use this policy, and watch its file, instead of swapping two")
	f.BoolVar(&o.json, "json", false, "print the summary as a JSON object on the last line")
	cmd.AddCommand(&cobra.Command{
		Use:    "receiver",
		Hidden: true,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return child.Serve(cmd.Context(), func(context.Context) (*core.Node, error) { return openReceiver() })
		},
	})
	return cmd
}
