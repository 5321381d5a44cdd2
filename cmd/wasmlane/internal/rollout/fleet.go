// Package rollout holds the `wasmlane plugin` commands that act on running nodes,
// and the replay of what they record. docs/rollout.md is the manual.
//
// What a node tells is a peer's text, and reaches the terminal only through printLine.
package rollout

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/flags"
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
	// dialTimeout ends the wait for a node that is absent long before a slow compilation would end.
	dialTimeout = 5 * time.Second
)

// A fleet is the nodes that one command acts on.
type fleet struct {
	token   string
	timeout time.Duration
	json    bool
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
	cmd.Flags().Var(flags.Duration(&f.timeout), "timeout", "give up on a node after this long")
	cmd.Flags().BoolVar(&f.json, "json", false, "print one JSON object for each node")
}

// run acts on all nodes at once, and shows the results in the order of args.
func (f *fleet) run(cmd *cobra.Command, args []string, act action, show func(io.Writer, result)) error {
	addresses, err := addressesIn(args)
	if err != nil {
		return err
	}
	if f.timeout == 0 {
		return errors.New("--timeout must be more than 0")
	}
	node, err := openNode()
	if err != nil {
		return err
	}
	defer node.Close()

	results := make([]result, len(addresses))
	var group errgroup.Group
	group.SetLimit(atOnce)
	for i, address := range addresses {
		group.Go(func() error {
			results[i] = f.visit(cmd.Context(), node, address, act)
			return nil
		})
	}
	_ = group.Wait() // The errors are in results.

	out, failed := cmd.OutOrStdout(), 0
	for _, r := range results {
		if r.Error != "" {
			failed++
		}
		switch {
		case f.json:
			err = errors.Join(err, json.NewEncoder(out).Encode(r))
		case r.Error != "":
			printLine(out, "%s  failed: %s", r.Address, r.Error)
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
	ep, err := dial(ctx, node, address)
	if err == nil {
		defer ep.Close()
		status, err = act(ctx, ep.Admin(f.token))
	}
	if remote, ok := errors.AsType[*core.RemoteError](err); ok {
		err = remote // The line names the node already.
	}
	if err != nil {
		return result{Address: address, Error: strings.TrimPrefix(err.Error(), "wasmlane: ")}
	}
	return result{Address: address, PolicyStatus: &status}
}

// addressesIn also splits lists, and drops repeats: a node named twice would be rolled back twice.
func addressesIn(args []string) (addresses []string, err error) {
	for address := range strings.FieldsFuncSeq(strings.Join(args, ","), func(r rune) bool { return r == ',' || unicode.IsSpace(r) }) {
		if !slices.Contains(addresses, address) {
			addresses = append(addresses, address)
		}
	}
	if len(addresses) == 0 {
		err = errors.New("name the address that each node listens on, such as 10.0.0.5:7400")
	}
	return addresses, err
}

// openNode encrypts every TCP lane, whatever the other side allows, since the admin token may cross it.
func openNode() (*core.Node, error) {
	return core.Open(core.Config{Encryption: core.EncryptAlways, Spinners: -1, Logger: slog.New(slog.DiscardHandler)})
}

func dial(ctx context.Context, node *core.Node, address string) (*core.Endpoint, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	return node.Dial(ctx, address)
}

func printLine(out io.Writer, format string, args ...any) {
	fmt.Fprintln(out, terminal.Plain(fmt.Sprintf(format, args...)))
}
