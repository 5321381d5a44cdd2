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
	if len(lanes) == 0 {
		return Lane{}
	}
	return *lowestLatency(lanes)
}

// These helpers point at lanes, since a copy of one is dear in a guest.
func lowestLatency(lanes []Lane) *Lane {
	best := &lanes[0]
	for i := range lanes {
		if lanes[i].Latency < best.Latency {
			best = &lanes[i]
		}
	}
	return best
}

// HighestBandwidth returns the lanes that share the highest nominal bandwidth.
// Only that of verbs is a link's speed, so it is not weighed against the other kinds':
// verbs gives way to shared memory, and TCP to verbs.
func HighestBandwidth(lanes []Lane) []Lane {
	var best []Lane
	for i := range lanes {
		switch lane := &lanes[i]; {
		case len(best) == 0:
			best = append(best, *lane)
		case compareBandwidth(lane, &best[0]) > 0:
			best = append(best[:0], *lane)
		case compareBandwidth(lane, &best[0]) == 0:
			best = append(best, *lane)
		}
	}
	return best
}

// compareBandwidth is positive if a counts as the faster, and zero if neither does.
func compareBandwidth(a, b *Lane) int {
	switch weighed := (a.Kind == KindVerbs) == (b.Kind == KindVerbs); {
	case weighed && a.Bandwidth == b.Bandwidth:
		return 0
	case weighed && a.Bandwidth > b.Bandwidth, !weighed && (a.Kind == KindSHM || b.Kind == KindTCP):
		return 1
	}
	return -1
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
	if len(lanes) == 0 {
		return Plan{Reason: reason}
	}
	ordered := lowestLatency(lanes)
	for i := range lanes {
		if lane := &lanes[i]; lane != ordered && compareBandwidth(lane, ordered) >= 0 {
			return NewPlan(reason, *ordered, HighestBandwidth(lanes)...)
		}
	}
	return Plan{Ordered: ordered.Name, Reason: reason} // One lane is best at both, as is usual.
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
