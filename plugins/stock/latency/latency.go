// Package latency is the stock policy "lowest-latency": messages take the lane
// with the shortest measured round trip, and bulk keeps out of their way.
package latency

import (
	"cmp"
	"slices"
	"time"

	"github.com/wasmlane/wasmlane/sdk"
)

type policy struct {
	margin, hold time.Duration
	isolate      bool
}

// Policy returns the policy.
func Policy() sdk.Policy {
	p := &policy{margin: 200 * time.Microsecond, hold: 5 * time.Second, isolate: true}
	return sdk.Policy{Name: "lowest-latency", Start: p.start, Select: p.selectPlan, Reconfigure: p.reconfigure}
}

func (p *policy) start(s sdk.Start) error {
	var errs [3]error
	p.margin, errs[0] = s.Params.Duration("margin", p.margin)
	p.hold, errs[1] = s.Params.Duration("hold", p.hold)
	p.isolate, errs[2] = s.Params.Bool("isolate", p.isolate)
	return cmp.Or(s.Params.Only("margin", "hold", "isolate"), cmp.Or(errs[:]...))
}

// contenders returns the lanes of the quickest kind. Probes cannot rank kinds,
// since a round trip on an idle lane is mostly the peer's time to wake.
func contenders(lanes []sdk.Lane) []sdk.Lane { return sdk.OfKind(lanes, sdk.LowestLatency(lanes).Kind) }

func quickest(lanes []sdk.Lane) sdk.Lane {
	return slices.MinFunc(lanes, func(a, b sdk.Lane) int { return cmp.Compare(a.RoundTrip, b.RoundTrip) })
}

func (p *policy) selectPlan(in sdk.SelectInput) sdk.Plan {
	bulk := contenders(in.Lanes)
	ordered := quickest(bulk)
	if p.isolate {
		bulk = slices.DeleteFunc(bulk, func(lane sdk.Lane) bool { return lane.Name == ordered.Name })
	}
	return sdk.NewPlan("the shortest round trip", ordered, bulk...)
}

func (p *policy) reconfigure(in sdk.ReconfigureInput) (sdk.Plan, bool) {
	best := quickest(contenders(in.Lanes))
	for _, lane := range in.Lanes {
		if lane.Name == in.Plan.Ordered && in.PlanAge >= p.hold && lane.RoundTrip-best.RoundTrip-best.RoundTrip/4 > p.margin {
			return p.selectPlan(in.SelectInput), true
		}
	}
	return sdk.Plan{}, false
}
