package inspect

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/terminal"
	"github.com/wasmlane/wasmlane/core"
)

// A page is one snapshot in words. Ages are by the node's own clock.
type page struct {
	out io.Writer
	// before is nil unless an earlier snapshot is there to give rates.
	now, before *core.Snapshot
	options     *status
}

func (p page) print() {
	s := p.now
	terminal.Line(p.out, "%s on %s, at %s: %s", s.Node.Name, strings.Join(s.Listening, ", "), s.Time.Local().Format(time.TimeOnly), p.health())
	if p.options.endpoint != 0 {
		for _, e := range s.Endpoints {
			p.endpoint(e)
		}
		return
	}
	terminal.Line(p.out, "Machine: %s", machineInWords(s.Machine))
	terminal.Line(p.out, "Policy: %s", p.policy())
	p.traffic()
	p.groups()
	p.errors()
	p.endpoints()
	if p.options.all {
		p.budgets(s.Budgets)
		printSettings(p.out, s.Settings)
	}
}

// recent is how long an error counts against a node's health.
const recent = time.Minute

func (p page) health() string {
	var failing, failedGroups int
	for _, r := range p.now.Errors {
		if !r.Recovered && p.now.Time.Sub(r.Last) < recent {
			failing++
		}
	}
	for _, g := range p.now.Groups {
		if g.Failure != "" {
			failedGroups++
		}
	}
	var troubles []string
	add := func(what string, count int) {
		if count > 0 {
			troubles = append(troubles, fmt.Sprintf("%s: %d", what, count))
		}
	}
	add("endpoints without a lane", p.now.Totals.Resuming)
	add("failed groups", failedGroups)
	add("kinds of error in the last minute", failing)
	return cmp.Or(strings.Join(troubles, "; "), "healthy")
}

func (p page) since(t time.Time) string { return p.now.Time.Sub(t).Round(time.Second).String() }

func (p page) policy() string {
	policy := p.now.Policy
	text := fmt.Sprintf("%s; calls %d, failures %d", policy.Name, policy.Calls, policy.Failures)
	if c := p.now.Rollout.Candidate; c != nil {
		text += "; on trial: " + c.Policy.Name
	}
	return text
}

func (p page) traffic() {
	now := p.now.Totals
	var before core.Totals
	var seconds float64
	if p.before != nil && p.before.Node.Incarnation == p.now.Node.Incarnation {
		before, seconds = p.before.Totals, p.now.Time.Sub(p.before.Time).Seconds()
	}
	withRate := func(format func(uint64) string, now, before uint64) string {
		if seconds <= 0 || now < before {
			return format(now)
		}
		return fmt.Sprintf("%s (%s/s)", format(now), format(uint64(float64(now-before)/seconds)))
	}
	count := func(n uint64) string { return humanize.Comma(int64(n)) }
	terminal.Line(p.out, "Messages: sent %s, received %s",
		withRate(count, now.Messages.Sent, before.Messages.Sent), withRate(count, now.Messages.Received, before.Messages.Received))
	var rows [][]string
	for _, lane := range now.Lanes {
		var was core.LaneTotals
		if i := slices.IndexFunc(before.Lanes, func(l core.LaneTotals) bool { return l.Name == lane.Name }); i >= 0 {
			was = before.Lanes[i]
		}
		rows = append(rows, []string{
			lane.Name, strconv.Itoa(lane.Up), roundTrip(lane.RoundTrip),
			withRate(humanize.IBytes, lane.BytesSent, was.BytesSent), withRate(humanize.IBytes, lane.BytesReceived, was.BytesReceived),
		})
	}
	section(p.out, "Lanes", []string{"LANE", "UP", "ROUND TRIP", "SENT", "RECEIVED"}, rows)
}

func roundTrip(d time.Duration) string {
	if d == 0 {
		return "-"
	}
	return d.Round(time.Microsecond).String()
}

func (p page) groups() {
	var rows [][]string
	for _, g := range p.now.Groups {
		state := "idle"
		switch {
		case g.Failure != "":
			state = "failed: " + g.Failure
		case g.Collective != "":
			state = fmt.Sprintf("in %s for %s", g.Collective, p.since(g.Since))
		}
		if len(g.WaitingFor) > 0 {
			state += ", waiting for " + ranksInWords(g)
		}
		rows = append(rows, []string{g.Name, fmt.Sprintf("%d of %d", g.Rank, len(g.Members)), fmt.Sprint(g.Completed), state})
	}
	section(p.out, "Groups", []string{"GROUP", "RANK", "COMPLETED", "STATE"}, rows)
}

// ranksInWords gives the addresses too: they are where to look next.
func ranksInWords(g core.GroupSnapshot) string {
	const shown = 8
	var words []string
	for _, rank := range g.WaitingFor[:min(len(g.WaitingFor), shown)] {
		word := fmt.Sprint("rank ", rank)
		if rank >= 0 && rank < len(g.Members) && g.Members[rank].Address != "" {
			word += " (" + g.Members[rank].Address + ")"
		}
		words = append(words, word)
	}
	if more := len(g.WaitingFor) - shown; more > 0 {
		words = append(words, fmt.Sprint(more, " more"))
	}
	return strings.Join(words, ", ")
}

func (p page) errors() {
	records := p.now.Errors
	if len(records) == 0 {
		return
	}
	if !p.options.all {
		records = records[:min(len(records), shownErrors)]
	}
	heading(p.out, "Errors%s", p.leftOut(len(records), len(p.now.Errors)))
	for _, r := range records {
		where := strings.Join(slices.DeleteFunc([]string{r.Op, r.Peer, r.Lane}, func(s string) bool { return s == "" }), ", ")
		if r.Recovered {
			where += ", recovered"
		}
		terminal.Line(p.out, indent+"%s ago, %d×, %s: %s: %s", p.since(r.Last), r.Count, r.Class, where, r.Text)
		if r.Retry != "" {
			terminal.Line(p.out, indent+indent+"policy: %s", r.Retry)
		}
		if r.Cure != "" && !r.Recovered {
			terminal.Line(p.out, indent+indent+"cure: %s", r.Cure)
		}
	}
}

func (p page) leftOut(shown, all int) string {
	switch {
	case shown >= all:
		return ""
	case p.options.all:
		return fmt.Sprintf(" (%d of %d; no more fit in a reply)", shown, all)
	}
	return fmt.Sprintf(" (%d of %d; --all shows the rest)", shown, all)
}

func (p page) budgets(budgets []core.Budget) {
	var rows [][]string
	for _, b := range budgets {
		rows = append(rows, []string{b.Name, humanize.Comma(int64(b.Used)), humanize.Comma(int64(b.Limit))})
	}
	section(p.out, "Budgets", []string{"BUDGET", "USED", "LIMIT"}, rows)
}
