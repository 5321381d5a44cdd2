package rollout

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/terminal"
	"github.com/wasmlane/wasmlane/core"
	"github.com/wasmlane/wasmlane/plugins"
)

// shownLines is how many log lines, differences and changes list shows without --all.
const shownLines = 5

func listCommand() *cobra.Command {
	var f fleet
	var all bool
	cmd := &cobra.Command{
		Use:     "list ADDR...",
		Short:   "Show each node's policy, candidate and history",
		Example: "  wasmlane plugin list 10.0.0.5:7400 10.0.0.6:7400",
		RunE: func(cmd *cobra.Command, args []string) error {
			status := func(ctx context.Context, node core.Admin) (core.PolicyStatus, error) { return node.Status(ctx) }
			return f.run(cmd, args, status, func(out io.Writer, r result) { listing{out, all}.show(r) })
		},
	}
	f.addFlags(cmd)
	cmd.Flags().BoolVar(&all, "all", false, "show all the log lines, differences and history that a node keeps")
	return cmd
}

func showChange(out io.Writer, r result) {
	line := fmt.Sprintf("%s  %s  in force: %s", r.Address, r.Node, title(r.Policy.Name, r.Policy.Hash))
	if c := r.Rollout.Candidate; c != nil {
		line += "; " + role(c) + ": " + title(c.Policy.Name, c.Policy.Hash)
	}
	terminal.Line(out, "%s", line)
}

func title(name, hash string) string {
	return strings.TrimSpace(name + " " + hash[:min(len(hash), 8)])
}

func role(c *plugins.Candidate) string {
	if c.Shadow != nil {
		return "shadow"
	}
	return fmt.Sprintf("canary at %v%%", c.Canary)
}

type listing struct {
	out io.Writer
	all bool
}

func (l listing) show(r result) {
	showChange(l.out, r)
	l.policy("in force", r.Policy)
	if c := r.Rollout.Candidate; c != nil {
		l.policy(role(c), c.Policy)
		if c.Shadow != nil {
			terminal.Line(l.out, "    %s", summary(*c.Shadow))
			showDifferences(l.out, "    ", latest(c.Shadow.Differences, l.all))
		}
	}
	terminal.Line(l.out, "  last good: %s", r.Rollout.LastGood)
	for _, c := range latest(r.Rollout.History, l.all) {
		line := fmt.Sprintf("  %s  %-11s  %s from %s", c.Time.Local().Format(time.DateTime), c.Outcome, title(c.Name, c.Hash), c.Source)
		if c.Reason != "" {
			line += ": " + c.Reason
		}
		terminal.Line(l.out, "%s", line)
	}
}

func (l listing) policy(role string, p core.PolicyInfo) {
	terminal.Line(l.out, "  %s: %s, with hooks %s; %d calls, %d failures", role, p.Name, strings.Join(p.Hooks, ", "), p.Calls, p.Failures)
	showPairs(l.out, "parameters", p.Params)
	showPairs(l.out, "counters", p.Counters)
	for _, line := range latest(p.Logs, l.all) {
		terminal.Line(l.out, "    log: %s", line)
	}
}

func showPairs[V string | uint64](out io.Writer, what string, pairs map[string]V) {
	var words []string
	for _, name := range slices.Sorted(maps.Keys(pairs)) {
		words = append(words, fmt.Sprintf("%s=%v", name, pairs[name]))
	}
	if len(words) > 0 {
		terminal.Line(out, "    %s: %s", what, strings.Join(words, " "))
	}
}

func latest[T any](list []T, all bool) []T {
	if all {
		return list
	}
	return list[max(len(list)-shownLines, 0):]
}

func summary(c plugins.Comparison) string {
	text := fmt.Sprintf("%d of %d answers differ", c.Differed, c.Asked)
	if c.Failed > 0 {
		text += fmt.Sprintf(", %d of them by failing", c.Failed)
	}
	if c.Missed > 0 {
		text += fmt.Sprintf("; it was too slow for %d more", c.Missed)
	}
	return text
}

func showDifferences(out io.Writer, indent string, differences []plugins.Difference) {
	for _, d := range differences {
		terminal.Line(out, "%s%s  %s, %s", indent, d.Time.Local().Format("15:04:05.000"), d.Hook, d.About)
		terminal.Line(out, "%s  - %s", indent, d.Live)
		terminal.Line(out, "%s  + %s", indent, d.Candidate)
	}
}
