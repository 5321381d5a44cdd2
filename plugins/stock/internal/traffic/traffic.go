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
// share of that was behind. The ordered lane's throughput includes messages, so
// the most that those can have been is taken off.
func BestBulkRate(in sdk.ReconfigureInput) (best float64) {
	for _, lane := range in.Lanes {
		if Weight(in.Plan, lane.Name) == 0 {
			continue
		}
		rate := float64(lane.Throughput)
		if lane.Name == in.Plan.Ordered {
			for i, count := range in.Sizes[:bits.Len64(min(lane.EagerHint, sdk.MaxEager))+1] {
				rate -= float64(count) * float64(uint64(1)<<i+frameOverhead) / in.Interval.Seconds()
			}
		}
		if rate > best {
			best = rate
		}
	}
	return best
}
