package inspect

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/terminal"
	"github.com/wasmlane/wasmlane/core"
)

func (p page) endpoints() {
	var rows [][]string
	for _, e := range p.now.Endpoints {
		var sent, received uint64
		notes := p.waits(e)
		for _, lane := range e.Lanes {
			sent, received = sent+lane.BytesSent, received+lane.BytesReceived
			if lane.State == core.LaneDown {
				notes = append(notes, lane.Name+" is down")
			}
		}
		if e.Peer.Incarnation == p.options.self {
			notes = append(notes, "this command")
		}
		rows = append(rows, []string{
			fmt.Sprint(e.ID), e.Peer.Name, e.Address, string(e.State), e.Plan.Ordered, humanize.IBytes(sent), humanize.IBytes(received), strings.Join(notes, "; "),
		})
	}
	section(p.out, "Endpoints"+p.leftOut(len(rows), p.now.Totals.Endpoints), []string{"ID", "PEER", "ADDRESS", "STATE", "LANE", "SENT", "RECEIVED", "NOTES"}, rows)
}

func (p page) waits(e core.EndpointSnapshot) (words []string) {
	for _, w := range e.Waiting {
		words = append(words, fmt.Sprintf("%d waiting %s for %s", w.Calls, p.since(w.Since), w.For))
	}
	return words
}

func (p page) endpoint(e core.EndpointSnapshot) {
	heading(p.out, "Endpoint %d to %s (%s): %s, %s old", e.ID, e.Peer.Name, e.Address, e.State, p.since(e.Opened))
	for _, wait := range p.waits(e) {
		terminal.Line(p.out, indent+"%s", wait)
	}
	if e.Plan.Ordered != "" {
		heading(p.out, "Plan")
		printPlan(p.out, e.Plan, e.PlannedBy)
	}

	var lanes, timeline [][]string
	for _, l := range e.Lanes {
		lanes = append(lanes, []string{
			l.Name, string(l.State), roundTrip(l.RoundTrip), humanize.IBytes(l.BytesSent), humanize.IBytes(l.BytesReceived), fmt.Sprint(l.Failures), l.Reason,
		})
	}
	section(p.out, "Lanes", []string{"LANE", "STATE", "ROUND TRIP", "SENT", "RECEIVED", "FAILURES", "CAUSE"}, lanes)
	for _, c := range e.Timeline {
		timeline = append(timeline, []string{c.Time.Local().Format(time.DateTime), c.Policy, cmp.Or(c.Before.Ordered, "-"), c.After.Ordered, c.Reason})
	}
	section(p.out, "Timeline", []string{"TIME", "POLICY", "BEFORE", "AFTER", "REASON"}, timeline)
	p.budgets(e.Budgets)
}
