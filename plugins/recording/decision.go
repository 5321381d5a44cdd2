// Package recording is the file that holds a node's questions to its policy, and
// their answers. docs/rollout.md states the format.
//
// Files must open in every later release, so records only gain fields at their
// end, as in the ABI. Read trusts no byte, and the text in a decision may come
// from a peer or a plugin.
package recording

import (
	"time"

	"github.com/wasmlane/wasmlane/sdk"
	"github.com/wasmlane/wasmlane/sdk/abi"
)

// A Decision is one question and the answer that the node acted on.
type Decision struct {
	Time time.Time
	// By names the policy that answered.
	By string
	Question
	Answer Answer
}

// A Question holds the input of exactly one hook.
type Question struct {
	Select      *sdk.SelectInput
	Retry       *sdk.RetryInput
	Reconfigure *sdk.ReconfigureInput
}

// Hook returns the hook that q is for.
func (q Question) Hook() abi.Hook {
	switch {
	case q.Select != nil:
		return abi.Select
	case q.Retry != nil:
		return abi.Retry
	default:
		return abi.Reconfigure
	}
}

// An Answer holds Retry for the retry hook, and otherwise the plan that results.
type Answer struct {
	Plan  sdk.Plan
	Retry sdk.RetryDecision
}

// code writes or reads the fields of an entry after its kind.
func (d *Decision) code(c *abi.Codec) {
	codeTime(c, &d.Time)
	c.String(&d.By)
	switch d.Hook() {
	case abi.Select:
		d.Select.Code(c)
		d.Answer.Plan.Code(c)
	case abi.Retry:
		d.Retry.Code(c)
		d.Answer.Retry.Code(c)
	default:
		d.Reconfigure.Code(c)
		d.Answer.Plan.Code(c)
	}
}

func codeTime(c *abi.Codec, t *time.Time) {
	nanoseconds := t.UnixNano()
	if c.I64(&nanoseconds); c.Reading() {
		*t = time.Unix(0, nanoseconds)
	}
}
