package rollout

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"

	"github.com/spf13/cobra"

	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/flags"
	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/policyarg"
	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/terminal"
	"github.com/wasmlane/wasmlane/plugins"
	"github.com/wasmlane/wasmlane/plugins/recording"
)

// A replay is one run of a policy on a recording.
type replay struct {
	Policy plugins.Info `json:"policy"`
	Node   string       `json:"node"`
	Damage string       `json:"damage,omitempty"`
	plugins.Comparison

	recording *recording.Recording
}

func replayCommand() *cobra.Command {
	params := policyarg.Params{}
	var asJSON bool
	show := 20
	cmd := &cobra.Command{
		Use:               "replay FILE|stock:NAME RECORDING",
		Short:             "Run a policy on a recording, and show where it answers differently",
		Example:           "  wasmlane plugin replay policy.wasm busy.rec",
		ValidArgsFunction: policyarg.First(flags.Files),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) != 2 {
				return errors.New("name the policy's file, and then the recording")
			}
			r, err := runReplay(cmd.Context(), params, args[0], args[1], show)
			if err != nil {
				return err
			}
			if asJSON {
				err = terminal.JSON(cmd.OutOrStdout(), r)
			} else {
				r.show(cmd.OutOrStdout(), args[1])
			}
			if r.Failed > 0 {
				return fmt.Errorf("the policy failed to answer %d of %d questions", r.Failed, r.Asked)
			}
			return err
		},
	}
	params.AddFlag(cmd)
	cmd.Flags().Var(flags.Count(&show, math.MaxInt), "show", "show this many differences")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object")
	return cmd
}

func runReplay(ctx context.Context, params policyarg.Params, policyPath, recordingPath string, keep int) (r replay, err error) {
	file, err := readFile(recordingPath, recording.MaxSize)
	if err != nil {
		return r, err
	}
	if r.recording, err = recording.Read(file); err != nil {
		return r, fmt.Errorf("%s: %w", recordingPath, err)
	}
	wasm, err := policyarg.Read(policyPath)
	if err != nil {
		return r, err
	}
	defer terminal.Busy("replaying %s", recordingPath)()
	host := plugins.NewHost(plugins.Options{Logger: slog.New(slog.DiscardHandler)})
	defer host.Close()
	if err := host.Load(ctx, wasm, policyPath, plugins.WithParams(params)); err != nil {
		return r, err
	}
	r.Comparison, err = host.Replay(ctx, r.recording, keep)
	r.Policy, r.Node, r.Damage = host.Info(), r.recording.Node, r.recording.Damage
	return r, err
}

func (r replay) show(out io.Writer, path string) {
	terminal.Line(out, "%s: %s", path, describe(r.recording))
	showDifferences(out, "", r.Differences)
	if more := r.Differed - uint64(len(r.Differences)); more > 0 {
		terminal.Line(out, "and %d more; --show sets how many", more)
	}
	listing{out: out}.policy("replayed", r.Policy)
	terminal.Line(out, "%s", summary(r.Comparison))
}
