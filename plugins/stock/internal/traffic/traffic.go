// Package traffic reads what a tick says about striped lanes.
package traffic

import (
	"math/bits"
	"slices"

	"github.com/wasmlane/wasmlane/sdk"
)

// frameOverhead is more than an eager frame adds to its payload.
const frameOverhead = 64

// Weight returns a lane's weight in a plan, or zero if it takes no part in a stripe.
func Weight(plan sdk.Plan, lane string) uint32 {
	for _, rule := range plan.Rules {
		if i := slices.IndexFunc(rule.Bulk, func(s sdk.Share) bool { return s.Lane == lane }); i >= 0 {
			return rule.Bulk[i].Weight
		}
	}
	return 0
}

// BestBulkRate returns the highest rate, in bytes a second, at which a lane is
// sure to have sent striped chunks. A striped lane that sent far less than its
// share of that was behind.
func BestBulkRate(in sdk.ReconfigureInput) (best float64) {
	if in.Interval <= 0 {
		return 0
	}
	for _, lane := range in.Lanes {
		switch {
		case Weight(in.Plan, lane.Name) == 0:
		case lane.Name == in.Plan.Ordered:
			best = max(best, orderedBulkRate(in, lane))
		default:
			best = max(best, float64(lane.Throughput))
		}
	}
	return best
}

// orderedBulkRate parts bulk from messages in the ordered lane's throughput.
// Sizes are known only within a factor of two, so it takes the better of two
// lower bounds: what is left beside the messages, and beside the other lanes' bulk.
func orderedBulkRate(in sdk.ReconfigureInput, ordered sdk.Lane) float64 {
	var mostEager, leastBulk float64
	for i, count := range in.Sizes {
		perSecond, top := float64(count)/in.Interval.Seconds(), float64(uint64(1)<<i)
		if i <= bits.Len64(min(ordered.EagerHint, sdk.MaxEager)) {
			mostEager += perSecond * (top + frameOverhead)
		} else {
			leastBulk += perSecond * top / 2
		}
	}
	for _, lane := range in.Lanes {
		if lane.Name != ordered.Name {
			leastBulk -= float64(lane.Throughput)
		}
	}
	total := float64(ordered.Throughput)
	return max(total-mostEager, min(leastBulk, total))
}
