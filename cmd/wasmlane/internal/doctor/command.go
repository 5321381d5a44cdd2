// Package doctor is `wasmlane doctor`, which tries each lane and says why one does
// not work and what to do. docs/troubleshooting.md explains its findings.
//
// A finding may quote a peer, and is printed only through package terminal.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/child"
	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/flags"
	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/remote"
	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/terminal"
	"github.com/wasmlane/wasmlane/core"
)

// Command returns `wasmlane doctor`.
func Command() *cobra.Command {
	e := examination{timeout: 5 * time.Second}
	var credentials remote.Credentials
	var asJSON, asPeer bool
	cmd := &cobra.Command{
		Use:   "doctor [ADDR]",
		Short: "Try each lane, on this machine or to a node, and name what is wrong and its cure",
		Example: `  wasmlane doctor
  wasmlane doctor 10.0.0.5:7400`,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if asPeer {
				return servePeer(cmd.Context())
			}
			if len(args) > 0 {
				if e.address, err = remote.Address(args); err != nil {
					return err
				}
			}
			if e.config, err = credentials.Config(); err != nil {
				return err
			}
			e.config.Spinners = 0 // as in the user's own programs
			if e.run(cmd.Context()); cmd.Context().Err() != nil {
				return context.Cause(cmd.Context())
			}
			return e.report(asJSON)
		},
	}
	f := cmd.Flags()
	f.Var(flags.Timeout(&e.timeout), "timeout", "give up on each step after this long")
	f.BoolVar(&asJSON, "json", false, "print one JSON object")
	f.BoolVar(&asPeer, "as-peer", false, "be the second process of a local examination")
	f.Lookup("as-peer").Hidden = true
	credentials.AddFlags(cmd)
	return cmd
}

func servePeer(ctx context.Context) error {
	var node *core.Node
	err := child.Serve(ctx, func(context.Context) (_ *core.Node, err error) {
		node, err = core.Open(core.Config{Name: "doctor's peer", Logger: slog.New(slog.DiscardHandler)})
		return node, err
	})
	if node != nil {
		node.Close() // It may have a socket in the user's SocketDir.
	}
	return err
}

var styles = map[verdict]terminal.Style{passed: terminal.Green, noted: terminal.Faint, warned: terminal.Yellow, failed: terminal.Red}

func (e *examination) report(asJSON bool) (err error) {
	failures, width := 0, 0
	for _, f := range e.findings {
		if width = max(width, len(f.Check)); f.Verdict == failed {
			failures++
		}
	}
	if failures > 0 {
		err = fmt.Errorf("%d of %d checks failed", failures, len(e.findings))
	}
	if asJSON {
		return errors.Join(err, terminal.JSON(os.Stdout, struct {
			OK     bool      `json:"ok"`
			Checks []finding `json:"checks"`
		}{failures == 0, e.findings}))
	}
	screen := terminal.NewScreen(os.Stdout)
	for _, f := range e.findings {
		fmt.Fprint(screen, screen.Paint(styles[f.Verdict], fmt.Sprintf("%-6s", f.Verdict)))
		terminal.Line(screen, "%-*s  %s", width, f.Check, f.Detail)
		if f.Cure != "" {
			terminal.Line(screen, "%*s  cure: %s", 6+width, "", f.Cure)
		}
	}
	return err
}
