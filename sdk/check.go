package sdk

import (
	"errors"
	"slices"
	"strconv"
	"time"
)

// The limits on a policy's answers.
const (
	// MaxRules is the most rules in a plan, and MaxShares the most bulk lanes in a rule.
	MaxRules  = 32
	MaxShares = 16
	// MaxReason is the longest reason, in bytes.
	MaxReason = 512
	// MaxRetryAfter is the longest wait before a retry.
	MaxRetryAfter = 24 * time.Hour
)

// Check returns what is wrong with p, if anything, for an endpoint with these lanes.
func (p Plan) Check(lanes []Lane) error {
	switch {
	case p.Ordered == "":
		return errors.New("the plan names no ordered lane")
	case !hasLane(lanes, p.Ordered):
		return unknownLane("ordered", p.Ordered, lanes)
	case len(p.Reason) > MaxReason:
		return overLimit("bytes of reason", len(p.Reason), MaxReason)
	case len(p.Rules) > MaxRules:
		return overLimit("rules", len(p.Rules), MaxRules)
	}
	for i, rule := range p.Rules {
		if err := rule.check(lanes); err != nil {
			return errors.New("rule " + strconv.Itoa(i) + ": " + err.Error())
		}
	}
	return nil
}

func (r Rule) check(lanes []Lane) error {
	switch {
	case !opNames.has(uint8(r.Op)):
		return errors.New("unknown op " + r.Op.String())
	case !protocolNames.has(uint8(r.Protocol)):
		return errors.New("unknown protocol " + r.Protocol.String() + "; use Eager or Rendezvous")
	case r.Protocol == Eager && r.UpTo > MaxEager:
		return errors.New("eager up to " + strconv.FormatUint(r.UpTo, 10) + " bytes, but MaxEager is " + strconv.Itoa(MaxEager))
	case r.Protocol == Eager && len(r.Bulk) > 0:
		return errors.New("an eager rule has bulk lanes; eager payloads always take the ordered lane")
	case len(r.Bulk) > MaxShares:
		return overLimit("bulk lanes", len(r.Bulk), MaxShares)
	}
	for i, share := range r.Bulk {
		switch {
		case !hasLane(lanes, share.Lane):
			return unknownLane("bulk", share.Lane, lanes)
		case share.Weight == 0:
			return errors.New("bulk lane " + quote(share.Lane) + " has weight 0; leave it out instead")
		case slices.ContainsFunc(r.Bulk[:i], func(s Share) bool { return s.Lane == share.Lane }):
			return errors.New("bulk lane " + quote(share.Lane) + " is listed twice")
		}
	}
	return nil
}

// Check returns what is wrong with d, if anything.
func (d RetryDecision) Check() error {
	switch {
	case !actionNames.has(uint8(d.Action)):
		return errors.New("unknown retry action " + d.Action.String() + "; use Retry, OtherLane or GiveUp")
	case d.After < 0 || d.After > MaxRetryAfter:
		return errors.New("a wait of " + d.After.String() + " is not between 0 and " + MaxRetryAfter.String())
	}
	return nil
}

func hasLane(lanes []Lane, name string) bool {
	return slices.ContainsFunc(lanes, func(l Lane) bool { return l.Name == name })
}

func unknownLane(role, name string, lanes []Lane) error {
	text := role + " lane " + quote(name) + " is not among the endpoint's lanes:"
	for _, lane := range lanes {
		text += " " + quote(lane.Name)
	}
	return errors.New(text)
}

func overLimit(what string, n, limit int) error {
	return errors.New(strconv.Itoa(n) + " " + what + ", but the limit is " + strconv.Itoa(limit))
}

// quote makes a plugin's text short and harmless.
func quote(s string) string { return strconv.Quote(s[:min(len(s), 64)]) }
