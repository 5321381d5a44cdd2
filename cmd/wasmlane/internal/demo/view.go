package demo

import (
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/policyarg"
	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/terminal"
	"github.com/wasmlane/wasmlane/core"
	"github.com/wasmlane/wasmlane/sdk"
)

const barWidth = 8

// A view shows the demo: a line for each event, and the traffic beneath them.
type view struct {
	screen *terminal.Screen
	start  time.Time
	// sent holds each lane's byte counter at sampled.
	sent    map[string]uint64
	sampled time.Time
}

func newView(screen *terminal.Screen) *view {
	now := time.Now()
	return &view{screen: screen, start: now, sent: map[string]uint64{}, sampled: now}
}

// logHandler keeps the node's log from tearing the status line.
func (v *view) logHandler() slog.Handler { return slog.NewTextHandler(v.screen, nil) }

func (v *view) refreshEvery() time.Duration {
	if v.screen.Live() {
		return 250 * time.Millisecond
	}
	return time.Second
}

func (v *view) banner(o options, url string, receiverPID int) {
	policy := fmt.Sprintf("The wasm policy is swapped every %v, and now and then the TCP connection is cut.", swapEvery)
	if name, isStock := policyarg.CutStock(o.policy); isStock {
		policy = fmt.Sprintf("The wasm policy is %s.", name)
	} else if o.policy != "" {
		policy = fmt.Sprintf("Replace %s to change the policy.", terminal.Plain(o.policy))
	}
	end := "Ctrl-C ends the demo."
	if o.duration > 0 {
		end = fmt.Sprintf("The demo ends after %v, or on Ctrl-C.", o.duration)
	}
	fmt.Fprintf(v.screen, "%d senders are sending to process %d, which checks every message.\n%s\n%s\n\nDashboard: %s\n\n",
		senders, receiverPID, policy, end, v.screen.Paint(terminal.Bold, url))
}

func (v *view) line(topic string, style terminal.Style, text string) {
	clock := fmt.Sprintf("%6.1fs", time.Since(v.start).Seconds())
	fmt.Fprintf(v.screen, "%s  %-7s  %s\n", v.screen.Paint(terminal.Faint, clock), topic, v.screen.Paint(style, text))
}

// event shows a change of policy, plan or lane. The causes of failures come through the log.
func (v *view) event(e core.Event) {
	switch e.Kind {
	case core.EventPolicy:
		v.line("policy", terminal.Bold, e.Text)
	case core.EventLaneDown:
		v.line("lane", terminal.Red, e.Lane+" is down")
	case core.EventLaneUp:
		v.line("lane", terminal.Green, e.Lane+" is up")
	case core.EventPlan:
		v.line("plan", laneStyle(e.Lane), e.Lane+": "+e.Text)
	}
}

func laneStyle(lane string) terminal.Style {
	if lane == sdk.KindSHM {
		return terminal.Cyan
	}
	return terminal.Magenta
}

// progress shows each lane's throughput since the last call, and the counts.
func (v *view) progress(counts summary, ep core.EndpointSnapshot) {
	now := time.Now()
	seconds := now.Sub(v.sampled).Seconds()
	v.sampled = now
	var total uint64
	for _, lane := range ep.Lanes {
		total += lane.BytesSent - v.sent[lane.Name]
	}
	var parts []string
	for _, lane := range ep.Lanes {
		bytes := lane.BytesSent - v.sent[lane.Name]
		v.sent[lane.Name] = lane.BytesSent
		text := lane.Kind
		if v.screen.Live() {
			full := int((bytes*barWidth + total/2) / max(total, 1))
			text += " " + strings.Repeat("█", full) + strings.Repeat("·", barWidth-full)
		}
		text += fmt.Sprintf(" %3.0f MiB/s", float64(bytes)/seconds/(1<<20))
		parts = append(parts, v.screen.Paint(laneStyle(lane.Name), text))
	}
	// The senders run on while the receiver is asked, so it may have more than was counted as sent.
	bad := counts.Faults(max(counts.Sent, counts.Received-counts.Duplicated))
	parts = append(parts, fmt.Sprintf("%s checked, %d bad", comma(counts.Received), bad))
	if status := strings.Join(parts, "  "); v.screen.Live() {
		v.screen.Status(status)
	} else {
		v.line("traffic", terminal.Faint, status)
	}
}

func (v *view) summary(s summary, asJSON bool) {
	v.screen.Status("")
	if asJSON {
		_ = terminal.JSON(v.screen, s) // The exit status says the same.
		return
	}
	style := terminal.Green
	if s.verdict() != nil {
		style = terminal.Red
	}
	fmt.Fprintf(v.screen, "\nSent %s messages and received %s. Policy swaps: %d. Lane changes: %d.\n%s\n",
		comma(s.Sent), comma(s.Received), s.Swaps, s.LaneChanges, v.screen.Paint(style, s.faultText()+"."))
}

func comma(n uint64) string { return humanize.Comma(int64(n)) }
