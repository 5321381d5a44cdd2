// Package rollout holds the `wasmlane plugin` commands that act on running nodes,
// and the replay of what they record. docs/rollout.md is the manual.
//
// What a node tells is a peer's text, and reaches the terminal only through terminal.Line.
package rollout

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/flags"
	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/remote"
	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/terminal"
	"github.com/wasmlane/wasmlane/core"
)

// Commands returns the commands, for `wasmlane plugin`.
func Commands() []*cobra.Command {
	return []*cobra.Command{pushCommand(), listCommand(), promoteCommand(), rollbackCommand(), recordCommand(), replayCommand()}
}

const (
	atOnce         = 64
	defaultTimeout = time.Minute
)

// A fleet is the nodes that one command acts on.
type fleet struct {
	credentials remote.Credentials
	token       string
	timeout     time.Duration
	json        bool
}

// A result is what came of one node. It has Error or a status.
type result struct {
	Address string `json:"address"`
	Error   string `json:"error,omitempty"`
	*core.PolicyStatus
}

type action func(context.Context, core.Admin) (core.PolicyStatus, error)

func (f *fleet) addFlags(cmd *cobra.Command) {
	f.timeout = defaultTimeout
	f.credentials.AddFlags(cmd)
	cmd.Flags().Var(flags.Timeout(&f.timeout), "timeout", "give up on a node after this long")
	cmd.Flags().BoolVar(&f.json, "json", false, "print one JSON object for each node")
}

// run acts on all nodes at once, and shows the results in the order of args.
func (f *fleet) run(cmd *cobra.Command, args []string, act action, show func(io.Writer, result)) error {
	addresses, err := remote.Addresses(args)
	if err != nil {
		return err
	}
	node, err := f.credentials.Open()
	if err != nil {
		return err
	}
	defer node.Close()

	results := make([]result, len(addresses))
	var group errgroup.Group
	group.SetLimit(atOnce)
	var visited atomic.Int64
	const progress = "%d of %d nodes are done"
	done := terminal.Busy(progress, 0, len(addresses))
	for i, address := range addresses {
		group.Go(func() error {
			results[i] = f.visit(cmd.Context(), node, address, act)
			terminal.Busy(progress, visited.Add(1), len(addresses))
			return nil
		})
	}
	_ = group.Wait() // The errors are in results.
	done()

	out, failed := cmd.OutOrStdout(), 0
	for _, r := range results {
		if r.Error != "" {
			failed++
		}
		switch {
		case f.json:
			err = errors.Join(err, terminal.JSON(out, r))
		case r.Error != "":
			terminal.Line(out, "%s  failed: %s", r.Address, remote.WithCure(errors.New(r.Error)))
		default:
			show(out, r)
		}
	}
	if failed > 0 {
		return fmt.Errorf("%d of %d nodes failed", failed, len(results))
	}
	return err
}

func (f *fleet) visit(ctx context.Context, node *core.Node, address string, act action) result {
	ctx, cancel := context.WithTimeout(ctx, f.timeout)
	defer cancel()
	var status core.PolicyStatus
	ep, err := remote.Dial(ctx, node, address)
	if err == nil {
		defer ep.Close()
		status, err = act(ctx, ep.Admin(f.token))
	}
	if err != nil {
		return result{Address: address, Error: remote.Describe(err)}
	}
	return result{Address: address, PolicyStatus: &status}
}
