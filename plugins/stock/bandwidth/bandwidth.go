// Package bandwidth is the stock policy "highest-bandwidth": bulk is striped over
// the fastest kind of lane, in proportion to what each lane has delivered.
package bandwidth

import (
	"cmp"
	"math"
	"slices"

	"github.com/wasmlane/wasmlane/plugins/stock/internal/traffic"
	"github.com/wasmlane/wasmlane/sdk"
)

const (
	fullWeight = 1000
	// leastWeight keeps enough on the slowest lane to see it recover.
	leastWeight = 10
	// A lane shows no more than it is offered, so each is offered headroom times what it showed.
	headroom = 1.5
	// noise is the change of a weight that is not worth a new plan. It must be less than headroom adds.
	noise = 0.25
)

type policy struct{ minRate uint64 }

// Policy returns the policy. What it has learnt is in the plan's weights.
func Policy() sdk.Policy {
	p := &policy{minRate: 1 << 20}
	return sdk.Policy{Name: "highest-bandwidth", Start: p.start, Select: selectPlan, Reconfigure: p.reconfigure}
}

func (p *policy) start(s sdk.Start) (err error) {
	p.minRate, err = s.Params.Size("min-rate", p.minRate)
	return cmp.Or(s.Params.Only("min-rate"), err)
}

func selectPlan(in sdk.SelectInput) sdk.Plan {
	lanes := sdk.HighestBandwidth(in.Lanes)
	return weighted("even shares until the rates are known", lanes[0], lanes, func(sdk.Lane) float64 { return fullWeight })
}

func (p *policy) reconfigure(in sdk.ReconfigureInput) (sdk.Plan, bool) {
	best := traffic.BestBulkRate(in)
	if best <= float64(p.minRate) {
		return sdk.Plan{}, false
	}
	weight := func(lane sdk.Lane) float64 {
		return min(max(fullWeight*headroom*float64(lane.Throughput)/best, leastWeight), fullWeight)
	}
	lanes := sdk.HighestBandwidth(in.Lanes)
	// Transfers are announced on the ordered lane, so a slow one would hold up the others.
	ordered := slices.MaxFunc(lanes, func(a, b sdk.Lane) int { return cmp.Compare(a.Throughput, b.Throughput) })
	changed := false
	for _, lane := range lanes[:min(len(lanes), sdk.MaxShares)] {
		if lane.Name == in.Plan.Ordered && weight(lane) >= fullWeight/2 {
			ordered = lane
		}
		old := float64(traffic.Weight(in.Plan, lane.Name))
		changed = changed || math.Abs(weight(lane)-old) > noise*old
	}
	return weighted("shares follow the measured rates", ordered, lanes, weight), changed || ordered.Name != in.Plan.Ordered
}

func weighted(reason string, ordered sdk.Lane, lanes []sdk.Lane, weight func(sdk.Lane) float64) sdk.Plan {
	if len(lanes) == 1 {
		return sdk.NewPlan("the highest bandwidth", ordered)
	}
	shares := sdk.Weighted(lanes, func(lane sdk.Lane) uint64 { return uint64(weight(lane)) })
	return sdk.Plan{Ordered: ordered.Name, Reason: reason, Rules: []sdk.Rule{sdk.EagerUpTo(ordered.EagerHint), sdk.BulkUpTo(sdk.AnySize, shares...)}}
}
