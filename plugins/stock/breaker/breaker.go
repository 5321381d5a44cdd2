// Package breaker is the stock policy "retry-breaker": waits are jittered, so that
// clients do not come back in step, and an address that keeps failing gets no
// retries for a while. A policy is asked only after a failure, so every dial and
// call still makes its first attempt, and succeeds as soon as the peer is back.
package breaker

import (
	"cmp"
	"errors"
	"strconv"
	"time"

	"github.com/wasmlane/wasmlane/plugins/stock/internal/recent"
	"github.com/wasmlane/wasmlane/sdk"
)

type policy struct {
	first, limit, patience time.Duration
	failures               int
	window, coolDown       time.Duration

	circuits recent.Map[string, circuit]
}

// A circuit counts one address's failures since windowStart, and is open before closes.
type circuit struct {
	failures            int
	windowStart, closes time.Time
}

// Policy returns the policy.
func Policy() sdk.Policy {
	p := &policy{
		first: 10 * time.Millisecond, limit: time.Second, patience: 3 * time.Second,
		failures: 50, window: 10 * time.Second, coolDown: 5 * time.Second,
	}
	return sdk.Policy{Name: "retry-breaker", Start: p.start, Retry: p.retry}
}

func (p *policy) start(s sdk.Start) error {
	var errs [6]error
	p.first, errs[0] = s.Params.Duration("first", p.first)
	p.limit, errs[1] = s.Params.Duration("limit", max(p.limit, p.first))
	p.patience, errs[2] = s.Params.Duration("patience", p.patience)
	p.failures, errs[3] = s.Params.Int("failures", p.failures)
	p.window, errs[4] = s.Params.Duration("window", p.window)
	p.coolDown, errs[5] = s.Params.Duration("cool-down", p.coolDown)
	switch err := cmp.Or(s.Params.Only("first", "limit", "patience", "failures", "window", "cool-down"), cmp.Or(errs[:]...)); {
	case err != nil:
		return err
	case p.first == 0 || p.first > p.limit || p.limit > sdk.MaxRetryAfter:
		return errors.New("parameter first must be above 0 and at most limit, which may be up to " + sdk.MaxRetryAfter.String())
	case p.failures < 1 || p.window == 0:
		return errors.New("parameters failures and window must be above 0")
	}
	return nil
}

func (p *policy) retry(in sdk.RetryInput) sdk.RetryDecision {
	// A lane that is given up never comes back, so only what can never work ends one.
	if in.Class == sdk.Permanent || in.Target != sdk.TargetLane && (p.tripped(in.Address) || in.Remaining == 0 && in.Elapsed >= p.patience) {
		return sdk.RetryDecision{Action: sdk.GiveUp}
	}
	return sdk.Backoff(in.Attempt, p.first, p.limit).Jitter(0.5)
}

// tripped counts a failure, and reports whether the address's circuit is open.
func (p *policy) tripped(address string) bool {
	c, now := p.circuits.Get(address), time.Now()
	if now.Before(c.closes) {
		return true
	}
	if now.Sub(c.windowStart) >= p.window {
		c.failures, c.windowStart = 0, now
	}
	if c.failures++; c.failures < p.failures {
		return false
	}
	*c = circuit{closes: now.Add(p.coolDown)}
	sdk.Count("circuits-opened", 1)
	sdk.Log("no retries for", address, "for", p.coolDown.String(), "after", strconv.Itoa(p.failures), "failures")
	return true
}
