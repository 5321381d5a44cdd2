package core

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/wasmlane/wasmlane/internal/clock"
	"github.com/wasmlane/wasmlane/internal/errlog"
	"github.com/wasmlane/wasmlane/internal/fault"
	"github.com/wasmlane/wasmlane/sdk"
)

const (
	// Whatever a policy says, the wait doubles from minBackOff to maxFloor.
	minBackOff   = time.Millisecond
	maxFloor     = 100 * time.Millisecond
	retryHistory = 8
)

// retries follows one run of failures, and asks the policy about each.
type retries struct {
	node *Node
	// endpoint is the id of the one that failed, if any, which says whether a canary is asked.
	endpoint uint64
	input    sdk.RetryInput
	first    time.Time
}

// wait asks the policy and waits as it says. It returns GiveUp also if ctx ends.
func (r *retries) wait(ctx context.Context, failure error, otherLanes int) sdk.RetryAction {
	in := &r.input
	if in.Attempt++; in.Attempt == 1 {
		r.first = time.Now()
	} else {
		in.History = append(in.History[max(len(in.History)-retryHistory+1, 0):], in.Class)
	}
	in.Class, in.Error = ClassOf(failure), fault.Printable(failure.Error())
	in.Elapsed, in.OtherLanes = time.Since(r.first), uint32(otherLanes)
	if deadline, ok := ctx.Deadline(); ok {
		in.Remaining = max(time.Until(deadline), 1)
	}
	if in.Class == sdk.Permanent {
		r.note(failure, "not retried: the failure is permanent")
		return sdk.GiveUp
	}
	decision := r.node.policy.Retry(r.endpoint, *in)
	if decision.Action == sdk.GiveUp {
		r.note(failure, fmt.Sprintf("%s (attempt %d)", decision.Action, in.Attempt))
		return sdk.GiveUp
	}
	pause := max(decision.After, min(minBackOff<<min(in.Attempt-1, 16), maxFloor))
	r.note(failure, fmt.Sprintf("%s after %v (attempt %d)", decision.Action, pause.Round(time.Millisecond), in.Attempt))
	if !clock.Sleep(ctx, pause) {
		return sdk.GiveUp
	}
	return decision.Action
}

// note puts a decision on the record under which its failure is reported.
func (r *retries) note(failure error, decision string) {
	subject := errlog.Subject{Op: "dial", Peer: fault.Printable(r.input.Address)}
	switch r.input.Target {
	case sdk.TargetLane:
		e := r.node.endpoint(r.endpoint)
		if e == nil {
			return
		}
		subject = e.laneSubject(r.input.Lane)
	case sdk.TargetCall:
		if described, ok := errors.AsType[*Error](failure); ok {
			subject.Op, failure = described.Op, described.Err
		}
	}
	r.node.errors.Decide(subject, recordText(failure), decision)
}

func (r *retries) reset() { r.input.Attempt, r.input.History = 0, nil }

// explain adds to the last failure how long it was retried.
func (r *retries) explain(last error) error {
	if r.input.Attempt == 1 {
		return last
	}
	return fmt.Errorf("%w (gave up after %d attempts in %v)",
		fault.Cause(last), r.input.Attempt, r.input.Elapsed.Round(time.Millisecond))
}
