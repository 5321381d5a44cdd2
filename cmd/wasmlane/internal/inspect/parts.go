package inspect

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/terminal"
	"github.com/wasmlane/wasmlane/core"
	"github.com/wasmlane/wasmlane/sdk"
)

const indent = "  "

func heading(out io.Writer, format string, args ...any) {
	fmt.Fprintln(out)
	terminal.Line(out, format, args...)
}

// section prints nothing if there are no rows. columns may be nil.
func section(out io.Writer, title string, columns []string, rows [][]string) {
	if len(rows) == 0 {
		return
	}
	if columns != nil {
		rows = append([][]string{columns}, rows...)
	}
	heading(out, "%s", title)
	terminal.Table(out, indent, rows)
}

func machineInWords(m core.Machine) string {
	quota := "no CPU quota"
	if m.CPUQuota > 0 {
		quota = fmt.Sprintf("a CPU quota of %.3g", m.CPUQuota)
	}
	return fmt.Sprintf("CPUs %d, GOMAXPROCS %d, %s, spinners %d", m.CPUs, m.GOMAXPROCS, quota, m.Spinners)
}

func printPlan(out io.Writer, plan sdk.Plan, by string) {
	terminal.Line(out, indent+"%s, by the policy %s: %s", plan.Ordered, by, plan.Reason)
	var rows [][]string
	for _, rule := range plan.Rules {
		op, sizes := rule.Op.String(), "any size"
		if rule.Op == sdk.OpAny {
			op = "any operation"
		}
		if rule.UpTo != sdk.AnySize {
			sizes = "up to " + humanize.IBytes(rule.UpTo)
		}
		rows = append(rows, []string{op, sizes, rule.Protocol.String(), cmp.Or(sharesInWords(rule.Bulk), plan.Ordered)})
	}
	terminal.Table(out, indent, rows)
}

func sharesInWords(shares []sdk.Share) string {
	var total float64
	for _, share := range shares {
		total += float64(share.Weight)
	}
	var words []string
	for _, share := range shares {
		if len(shares) == 1 {
			return share.Lane
		}
		words = append(words, fmt.Sprintf("%s %.0f%%", share.Lane, 100*float64(share.Weight)/total))
	}
	return strings.Join(words, ", ")
}

func printSettings(out io.Writer, settings []core.Setting) {
	var rows [][]string
	for _, s := range settings {
		rows = append(rows, []string{s.Name, s.Variable, cmp.Or(s.Value, "-"), strings.TrimSpace(string(s.Source) + " " + s.File)})
	}
	section(out, "Settings", []string{"FIELD", "VARIABLE", "VALUE", "FROM"}, rows)
}
