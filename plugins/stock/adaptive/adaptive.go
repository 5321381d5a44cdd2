// Package adaptive is the stock policy "adaptive": the built-in plan, without the
// lanes that do far worse than another of their kind.
//
// A throttled link answers probes promptly while it is idle, so only traffic can
// show that it is well again. A degraded lane therefore rests, then carries bulk
// on probation, which costs little since striping passes over a lane that is
// behind, and only then takes messages again. Each relapse doubles the rest.
package adaptive

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/wasmlane/wasmlane/plugins/stock/internal/recent"
	"github.com/wasmlane/wasmlane/sdk"
)

type settings struct {
	factor                float64
	ticks                 int
	margin, rest, maxRest time.Duration
}

type policy struct {
	settings
	endpoints recent.Map[uint64, endpoint]
}

// Policy returns the policy.
func Policy() sdk.Policy {
	p := &policy{settings: settings{factor: 4, ticks: 2, margin: 5 * time.Millisecond, rest: 5 * time.Second, maxRest: 2 * time.Minute}}
	return sdk.Policy{Name: "adaptive", Start: p.start, Select: p.selectPlan, Reconfigure: p.reconfigure}
}

func (s *settings) start(start sdk.Start) error {
	params := start.Params
	var errs [5]error
	s.factor, errs[0] = params.Float("factor", s.factor)
	s.ticks, errs[1] = params.Int("ticks", s.ticks)
	s.margin, errs[2] = params.Duration("margin", s.margin)
	s.rest, errs[3] = params.Duration("rest", s.rest)
	s.maxRest, errs[4] = params.Duration("max-rest", max(s.maxRest, s.rest))
	switch err := cmp.Or(params.Only("factor", "ticks", "margin", "rest", "max-rest"), cmp.Or(errs[:]...)); {
	case err != nil:
		return err
	case s.factor <= 1:
		return errors.New("parameter factor must be above 1")
	case s.ticks < 1:
		return errors.New("parameter ticks must be at least 1")
	case s.rest == 0 || s.rest > s.maxRest:
		return errors.New("parameter rest must be above 0 and at most max-rest")
	}
	return nil
}

func (p *policy) selectPlan(in sdk.SelectInput) sdk.Plan {
	return plan(p.endpoints.Get(in.Endpoint).follow(in.Lanes))
}

func (p *policy) reconfigure(in sdk.ReconfigureInput) (sdk.Plan, bool) {
	lanes := p.endpoints.Get(in.Endpoint).follow(in.Lanes)
	p.judge(lanes, in)
	next := plan(lanes)
	// The reason names every lane that is not healthy, so it changes whenever the rules do.
	return next, next.Reason != in.Plan.Reason
}

func plan(lanes []*lane) sdk.Plan {
	var forMessages, forBulk []sdk.Lane
	reason := ""
	// When the healthy lanes have all failed, a degraded one is better than none.
	if !slices.ContainsFunc(lanes, func(l *lane) bool { return l.state == healthy }) {
		lanes[0].enter(healthy)
	}
	for _, l := range lanes {
		switch l.state {
		case healthy:
			forMessages, forBulk = append(forMessages, l.Lane), append(forBulk, l.Lane)
		case onProbation:
			forBulk, reason = append(forBulk, l.Lane), reason+"; "+l.Name+" is on probation"
		case resting:
			reason += "; " + l.Name + " is degraded"
		}
	}
	reason = "the best healthy lanes" + reason
	return sdk.NewPlan(reason[:min(len(reason), sdk.MaxReason)], sdk.LowestLatency(forMessages), sdk.HighestBandwidth(forBulk)...)
}
