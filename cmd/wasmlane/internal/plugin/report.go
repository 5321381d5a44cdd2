package plugin

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/terminal"
	"github.com/wasmlane/wasmlane/sdk"
)

// A report is what check says of a usable policy. The JSON names are a stable interface.
type report struct {
	OK      bool          `json:"ok"`
	Name    string        `json:"name"`
	Hash    string        `json:"hash"`
	Bytes   int           `json:"bytes"`
	ABI     int           `json:"abi"`
	Hooks   []string      `json:"hooks"`
	Load    time.Duration `json:"load_ns"`
	Costs   []cost        `json:"costs"`
	Answers []answer      `json:"answers"`
}

type refusal struct {
	OK    bool   `json:"ok"`
	Error string `json:"error"`
}

type cost struct {
	Hook    string        `json:"hook"`
	Calls   int           `json:"calls"`
	Median  time.Duration `json:"median_ns"`
	Slowest time.Duration `json:"slowest_ns"`
}

// An answer has a plan, or an action, or neither if the plan is kept.
type answer struct {
	Hook      string          `json:"hook"`
	Situation string          `json:"situation"`
	Plan      *sdk.Plan       `json:"plan,omitzero"`
	Action    sdk.RetryAction `json:"action,omitzero"`
	After     time.Duration   `json:"after_ns,omitzero"`
}

func (r report) print(w io.Writer) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	row := func(label, text string) { fmt.Fprintf(table, "%s\t%s\n", label, terminal.Plain(text)) }
	row("policy", r.Name)
	row("module", fmt.Sprintf("%s, SHA-256 %s", humanize.IBytes(uint64(r.Bytes)), r.Hash))
	row("ABI", fmt.Sprint(r.ABI))
	row("hooks", strings.Join(r.Hooks, ", "))
	row("load", r.Load.Round(time.Millisecond).String())
	for _, c := range r.Costs {
		fmt.Fprintf(table, "\n%s: median cost %v, slowest of %d calls %v\n", c.Hook, c.Median.Round(10*time.Nanosecond), c.Calls, c.Slowest.Round(time.Microsecond))
		for _, a := range r.Answers {
			if a.Hook == c.Hook {
				row("  "+a.Situation, a.String())
			}
		}
	}
	fmt.Fprintln(table, "\nok: every answer passed its checks, within the budgets")
	return table.Flush()
}

func (a answer) String() string {
	switch {
	case a.Plan != nil:
		return describePlan(*a.Plan)
	case a.Action == 0:
		return "keep the plan"
	case a.Action == sdk.GiveUp:
		return a.Action.String()
	}
	return fmt.Sprintf("%v after %v", a.Action, a.After.Round(time.Microsecond))
}

func describePlan(plan sdk.Plan) string {
	text := plan.Ordered
	for _, rule := range plan.Rules {
		text += "; "
		if rule.Op != sdk.OpAny {
			text += rule.Op.String() + " "
		}
		text += rule.Protocol.String()
		if rule.UpTo != sdk.AnySize {
			text += " to " + humanize.IBytes(rule.UpTo)
		}
		for i, share := range rule.Bulk {
			if i == 0 {
				text += " on"
			}
			text += fmt.Sprintf(" %s:%d", share.Lane, share.Weight)
		}
	}
	return fmt.Sprintf("%s (%s)", text, plan.Reason)
}
