package sdk

import "time"

// OfKind returns the lanes of one kind.
func OfKind(lanes []Lane, kind string) []Lane {
	var found []Lane
	for _, lane := range lanes {
		if lane.Kind == kind {
			found = append(found, lane)
		}
	}
	return found
}

// LowestLatency returns the first lane with the lowest nominal latency, or the
// zero Lane if there is none.
func LowestLatency(lanes []Lane) Lane {
	var best Lane
	for i, lane := range lanes {
		if i == 0 || lane.Latency < best.Latency {
			best = lane
		}
	}
	return best
}

// HighestBandwidth returns the lanes that share the highest nominal bandwidth.
// Only that of verbs is a link's speed, so it is not weighed against the other kinds':
// verbs gives way to shared memory, and TCP to verbs.
func HighestBandwidth(lanes []Lane) []Lane { return highestBandwidth(nil, lanes) }

func highestBandwidth(best, lanes []Lane) []Lane {
	for _, lane := range lanes {
		if len(best) > 0 && lane.Kind != best[0].Kind && (lane.Kind == KindVerbs || best[0].Kind == KindVerbs) {
			if lane.Kind == KindSHM || best[0].Kind == KindTCP {
				best = append(best[:0], lane)
			}
			continue
		}
		if len(best) > 0 && lane.Bandwidth > best[0].Bandwidth {
			best = best[:0]
		}
		if len(best) == 0 || lane.Bandwidth == best[0].Bandwidth {
			best = append(best, lane)
		}
	}
	return best
}

// NewPlan sends payloads up to the ordered lane's EagerHint eagerly, and stripes
// larger ones evenly over the first MaxShares bulk lanes. With no bulk lanes,
// everything takes the ordered lane.
func NewPlan(reason string, ordered Lane, bulk ...Lane) Plan {
	plan := Plan{Ordered: ordered.Name, Reason: reason}
	if len(bulk) == 0 || len(bulk) == 1 && bulk[0].Name == ordered.Name {
		return plan // The default rules say just this.
	}
	plan.Rules = []Rule{EagerUpTo(ordered.EagerHint), BulkUpTo(AnySize, Evenly(bulk...)...)}
	return plan
}

// BestPlan orders on the lane with the lowest latency, and sends bulk over those
// with the highest bandwidth.
func BestPlan(reason string, lanes []Lane) Plan {
	var room [2]Lane // Enough for most endpoints, and an allocation is dear in a guest.
	return NewPlan(reason, LowestLatency(lanes), highestBandwidth(room[:0], lanes)...)
}

// Prefer makes the BestPlan from the lanes of one kind, or from all of them
// while there is none of that kind.
func Prefer(kind string, lanes []Lane) Plan {
	if preferred := OfKind(lanes, kind); len(preferred) > 0 {
		return BestPlan(kind+" is preferred", preferred)
	}
	return BestPlan(kind+" is preferred but not available", lanes)
}

// Backoff retries after first at attempt 1, and doubles the wait with each
// further attempt, up to limit.
func Backoff(attempt uint32, first, limit time.Duration) RetryDecision {
	doublings := max(attempt, 1) - 1
	if first > limit>>doublings {
		return RetryDecision{Action: Retry, After: limit}
	}
	return RetryDecision{Action: Retry, After: first << doublings}
}
