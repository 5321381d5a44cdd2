package view

import (
	"fmt"
	"slices"

	"github.com/wasmlane/wasmlane/sdk"
)

// A sizeRange is one rule of a plan, put as what it really covers.
type sizeRange struct {
	// op is "all" if the plan treats all operations alike, and "others" for what no earlier range took.
	op       string
	sizes    string
	protocol string
	lanes    []laneShare
}

// A laneShare has no percentage if its lane carries everything.
type laneShare struct{ name, percentage string }

// sizeRanges turns first-match rules into ranges, leaving out those that never match.
func sizeRanges(plan sdk.Plan) []sizeRange {
	var ranges []sizeRange
	perOp := slices.ContainsFunc(plan.Rules, func(r sdk.Rule) bool { return r.Op != sdk.OpAny })
	covered := map[sdk.Op]uint64{}
	for _, rule := range plan.Rules {
		own, hasOwn := covered[rule.Op]
		common, hasCommon := covered[sdk.OpAny]
		above, bounded := max(own, common), hasOwn || hasCommon
		if bounded && rule.UpTo <= above {
			continue
		}
		covered[rule.Op] = rule.UpTo
		r := sizeRange{
			op:       "all",
			sizes:    sizesText(above, bounded, rule.UpTo),
			protocol: rule.Protocol.String(),
			lanes:    shares(rule.Bulk, plan.Ordered),
		}
		if rule.Op != sdk.OpAny {
			r.op = rule.Op.String()
		} else if perOp {
			r.op = "others"
		}
		ranges = append(ranges, r)
	}
	return ranges
}

func sizesText(above uint64, bounded bool, upTo uint64) string {
	switch {
	case !bounded && upTo == sdk.AnySize:
		return "any size"
	case !bounded:
		return "up to " + exactSize(upTo)
	case upTo == sdk.AnySize:
		return "over " + exactSize(above)
	}
	return exactSize(above) + " to " + exactSize(upTo)
}

func shares(bulk []sdk.Share, ordered string) []laneShare {
	switch len(bulk) {
	case 0:
		return []laneShare{{name: ordered}}
	case 1:
		return []laneShare{{name: bulk[0].Lane}}
	}
	var total float64
	for _, share := range bulk {
		total += float64(share.Weight)
	}
	lanes := make([]laneShare, len(bulk))
	for i, share := range bulk {
		lanes[i] = laneShare{name: share.Lane, percentage: fmt.Sprintf("%.0f%%", 100*float64(share.Weight)/total)}
	}
	return lanes
}
