package plugin

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/policyarg"
	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/terminal"
	"github.com/wasmlane/wasmlane/plugins"
	"github.com/wasmlane/wasmlane/sdk"
	"github.com/wasmlane/wasmlane/sdk/abi"
	"github.com/wasmlane/wasmlane/sdk/situation"
)

// A hook is timed over timedCalls questions, or for timingLimit if it is slow.
const (
	timedCalls  = 2000
	timingLimit = 250 * time.Millisecond
)

func checkCommand() *cobra.Command {
	params, asJSON := policyarg.Params{}, false
	cmd := &cobra.Command{
		Use:   "check FILE|stock:NAME",
		Short: "Load a policy as a node would, and show its answers and their cost",
		Example: `  wasmlane plugin check policy.wasm
  wasmlane plugin check stock:adaptive --param rest=10s --json`,
		ValidArgsFunction: policyarg.First(cobra.NoFileCompletions),
		Args:              oneArgument,
		RunE: func(cmd *cobra.Command, args []string) error {
			r, err := check(cmd.Context(), args[0], params, slog.New(slog.NewTextHandler(terminal.Stderr, nil)))
			switch {
			case asJSON && err != nil:
				return cmp.Or(terminal.JSON(cmd.OutOrStdout(), refusal{Error: err.Error()}), err)
			case asJSON:
				return terminal.JSON(cmd.OutOrStdout(), r)
			case err != nil:
				return err
			}
			return r.print(cmd.OutOrStdout())
		},
	}
	params.AddFlag(cmd)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object")
	return cmd
}

// An examination questions one policy in a host of its own.
type examination struct {
	host *plugins.Host
	report
	// failure is the first failure of a hook, which the host hides behind the built-in answer.
	failure error
}

func check(ctx context.Context, source string, params policyarg.Params, logger *slog.Logger) (report, error) {
	wasm, err := policyarg.Read(source)
	if err != nil {
		return report{}, err
	}
	defer terminal.Busy("checking %s", source)()
	e := new(examination)
	e.host = plugins.NewHost(plugins.Options{Logger: logger, Report: func(err error) { e.failure = cmp.Or(e.failure, err) }})
	defer e.host.Close()
	began := time.Now()
	if err := e.host.Load(ctx, wasm, source, plugins.WithParams(params)); err != nil {
		return report{}, err
	}
	info := e.host.Info()
	e.report = report{OK: true, Name: info.Name, Hash: info.Hash, Bytes: len(wasm), ABI: abi.Version, Hooks: info.Hooks, Load: time.Since(began)}

	// All answers come before any timing, whose repeats may change the policy's state.
	questions := e.questions()
	for _, hook := range e.Hooks {
		for _, ask := range questions[hook] {
			e.Answers = append(e.Answers, ask())
		}
	}
	for _, hook := range e.Hooks {
		e.time(hook, questions[hook])
	}
	if e.failure != nil {
		return report{}, fmt.Errorf("%s loads, but fails when it is asked again: %w; mend what the hook keeps between calls", source, e.failure)
	}
	return e.report, nil
}

// questions returns the standard situations by the name of their hook.
func (e *examination) questions() map[string][]func() answer {
	questions := map[string][]func() answer{}
	add := func(hook abi.Hook, situation string, ask func(*answer)) {
		questions[hook.String()] = append(questions[hook.String()], func() answer {
			a := answer{Hook: hook.String(), Situation: situation}
			ask(&a)
			return a
		})
	}
	for i, s := range situation.Endpoints() {
		s.Input.Endpoint = uint64(i + 1)
		plan := sdk.BestPlan("a trial", s.Input.Lanes)
		add(abi.Select, s.Name, func(a *answer) {
			plan, _ = e.host.Select(s.Input)
			a.Plan = new(plan)
		})
		add(abi.Reconfigure, s.Name, func(a *answer) {
			if next, _, changed := e.host.Reconfigure(situation.Tick(s.Input, plan)); changed {
				a.Plan = new(next)
			}
		})
	}
	for _, s := range situation.Failures() {
		add(abi.Retry, s.Name, func(a *answer) {
			d := e.host.Retry(0, s.Input)
			a.Action, a.After = d.Action, d.After
		})
	}
	return questions
}

func (e *examination) time(hook string, questions []func() answer) {
	var took []time.Duration
	for began := time.Now(); len(questions) > 0 && e.failure == nil && len(took) < timedCalls && time.Since(began) < timingLimit; {
		asked := time.Now()
		questions[len(took)%len(questions)]()
		took = append(took, time.Since(asked))
	}
	if slices.Sort(took); len(took) > 0 {
		e.Costs = append(e.Costs, cost{Hook: hook, Calls: len(took), Median: took[len(took)/2], Slowest: took[len(took)-1]})
	}
}
