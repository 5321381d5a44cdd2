package plugins

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/wasmlane/wasmlane/internal/fault"
	"github.com/wasmlane/wasmlane/plugins/recording"
	"github.com/wasmlane/wasmlane/sdk"
	"github.com/wasmlane/wasmlane/sdk/abi"
	"github.com/wasmlane/wasmlane/sdk/caller"
)

// A Comparison sums up a candidate's answers beside those that a node acted on.
type Comparison struct {
	// Of the questions Asked, Differed had another answer or none, and Failed had none.
	Asked    uint64 `json:"asked"`
	Differed uint64 `json:"differed"`
	Failed   uint64 `json:"failed"`
	// Missed counts the questions that a shadow was too far behind to be asked.
	Missed uint64 `json:"missed"`
	// Differences holds a shadow's latest, or a replay's first.
	Differences []Difference `json:"differences"`
}

// A Difference is one question with two answers, in words. Plans that differ
// only in their reasons are the same.
type Difference struct {
	Time time.Time `json:"time"`
	Hook string    `json:"hook"`
	// About names the endpoint or the failure.
	About string `json:"about"`
	// Live is the answer that the node acted on. Candidate is the other, or says why there was none.
	Live      string `json:"live"`
	Candidate string `json:"candidate"`
	Failed    bool   `json:"failed"`
}

func (c *Comparison) count(difference *Difference) {
	if c.Asked++; difference != nil {
		if c.Differed++; difference.Failed {
			c.Failed++
		}
	}
}

// Replay asks the policy in force each question of a recording, and keeps the
// first few differences. It changes the policy's state, so give it a Host of its own.
func (h *Host) Replay(ctx context.Context, r *recording.Recording, keep int) (Comparison, error) {
	var c Comparison
	candidate := h.lineup.Load().live
	for d := range r.Decisions() {
		if ctx.Err() != nil {
			return c, context.Cause(ctx)
		}
		difference := compare(candidate, d)
		if c.count(difference); difference != nil && len(c.Differences) < keep {
			c.Differences = append(c.Differences, *difference)
		}
	}
	return c, nil
}

// compare returns nil if the candidate agrees with d.
func compare(candidate *seat, d *recording.Decision) *Difference {
	answer, err := answerAlone(candidate, d.Question)
	if err == nil && answer.Retry == d.Answer.Retry && samePlan(answer.Plan, d.Answer.Plan) {
		return nil
	}
	hook := d.Hook()
	difference := &Difference{
		Time: d.Time, Hook: hook.String(), About: fault.Printable(about(d.Question)), Live: inWords(hook, d.Answer), Failed: err != nil,
	}
	if err != nil {
		difference.Candidate = fault.Printable(err.Error())
	} else {
		difference.Candidate = inWords(hook, answer)
	}
	return difference
}

var errResting = errors.New("not asked: the hook rests after its failures")

// answerAlone returns what the node would do under s, with no other plugin to fall back on.
func answerAlone(s *seat, q recording.Question) (a recording.Answer, err error) {
	hook := q.Hook()
	if s.native() || !s.manifest.Fills(hook) {
		switch hook {
		case abi.Select:
			a.Plan = native.Select(*q.Select)
		case abi.Retry:
			a.Retry = native.Retry(*q.Retry)
		default:
			a.Plan = q.Reconfigure.Plan
		}
		return a, nil
	}
	answered, err := s.consult(hook, func(g caller.Guest) (err error) {
		switch hook {
		case abi.Select:
			a.Plan, err = g.Select(*q.Select)
		case abi.Retry:
			a.Retry, err = g.Retry(*q.Retry)
		default:
			var answer sdk.ReconfigureAnswer
			answer, err = g.Reconfigure(*q.Reconfigure)
			a.Plan = answer.Plan
		}
		return err
	})
	if !answered && err == nil {
		err = errResting
	}
	return a, err
}

func samePlan(a, b sdk.Plan) bool {
	return a.Ordered == b.Ordered && slices.EqualFunc(a.Rules, b.Rules, func(a, b sdk.Rule) bool {
		return a.Op == b.Op && a.UpTo == b.UpTo && a.Protocol == b.Protocol && slices.Equal(a.Bulk, b.Bulk)
	})
}

func about(q recording.Question) string {
	if in := q.Retry; in != nil {
		return fmt.Sprintf("%s to %s, attempt %d: %s", strings.TrimSpace(in.Target.String()+" "+in.Lane), in.Address, in.Attempt, in.Error)
	}
	in := q.Select
	if in == nil {
		in = &q.Reconfigure.SelectInput
	}
	return fmt.Sprintf("endpoint %d to %s", in.Endpoint, in.Peer.Name)
}

func inWords(hook abi.Hook, a recording.Answer) string {
	if hook == abi.Retry {
		if a.Retry == (sdk.RetryDecision{Action: sdk.GiveUp}) {
			return a.Retry.Action.String()
		}
		return fmt.Sprintf("%s after %v", a.Retry.Action, a.Retry.After)
	}
	var text strings.Builder
	text.WriteString(a.Plan.Ordered)
	for _, rule := range a.Plan.Rules {
		fmt.Fprintf(&text, "; %s", rule.Protocol)
		if rule.Op != sdk.OpAny {
			fmt.Fprintf(&text, " for %s", rule.Op)
		}
		if rule.UpTo != sdk.AnySize {
			fmt.Fprintf(&text, " up to %d B", rule.UpTo)
		}
		for _, share := range rule.Bulk {
			fmt.Fprintf(&text, " %s:%d", share.Lane, share.Weight)
		}
	}
	if a.Plan.Reason != "" {
		fmt.Fprintf(&text, " (%s)", a.Plan.Reason)
	}
	return fault.Printable(text.String())
}
