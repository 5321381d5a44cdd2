package plugins

import (
	"errors"
	"fmt"
	"math"
	"math/bits"
	"sync/atomic"
)

// Errors have risen when worseTicks of the last judgedTicks each had clearly
// more than expected. So one burst, as when a peer dies, is never enough.
const (
	worseTicks  = 5
	judgedTicks = 10
	// probationTicks is how long errors are held against a new policy in force.
	probationTicks = 60
	// What is expected comes from up to keptTicks, and from no fewer than leastTicks.
	keptTicks  = 30
	leastTicks = 3
)

// A tick is what one Review saw of a group of endpoints.
type tick struct{ endpoints, errors uint64 }

// A record is a group's latest ticks, but for those in which it had no endpoint.
type record []tick

func (r *record) add(t tick) {
	if t.endpoints > 0 {
		*r = append((*r)[max(len(*r)-keptTicks+1, 0):], t)
	}
}

// rate returns the errors for each endpoint and tick. It is no less than that of
// the very last ticks, so that a policy loaded during an outage is not blamed for it.
func (r record) rate() float64 { return max(r.mean(), r[len(r)-leastTicks:].mean()) }

func (r record) mean() float64 {
	var sum tick
	for _, t := range r {
		sum.endpoints, sum.errors = sum.endpoints+t.endpoints, sum.errors+t.errors
	}
	return float64(sum.errors) / float64(sum.endpoints)
}

// health compares the errors under a new policy with those under the old one.
type health struct {
	liveErrors, canaryErrors atomic.Uint64

	// Host.changing guards these. live is the record of the endpoints outside any canary.
	live record
	// probation counts down the ticks in which the live policy is held to before.
	probation int
	before    record
	// These have a bit for each of the latest ticks, set if it was worse.
	liveWorse, canaryWorse uint32
}

// follow starts afresh for the policies that are new in next.
func (h *health) follow(old, next *lineup) {
	if old.candidate != next.candidate {
		h.canaryWorse = 0
		h.canaryErrors.Store(0)
	}
	if old.live != next.live {
		h.before, h.liveWorse, h.probation = h.live, 0, probationTicks
		if next.live == old.lastGood || next.live.native() {
			h.probation = 0 // A rollback is not undone.
		}
	}
}

// judge adds t to a policy's run of ticks, and says so if errors have risen.
func judge(run *uint32, t tick, baseline record, against string) (verdict string) {
	if len(baseline) < leastTicks {
		return ""
	}
	*run = *run << 1 & (1<<judgedTicks - 1)
	// Twice as many, and three standard deviations of a count that comes by chance.
	expected := baseline.rate() * float64(max(t.endpoints, 1))
	if float64(t.errors) > 2*expected+3*math.Sqrt(expected) {
		*run |= 1
	}
	if bits.OnesCount32(*run) < worseTicks {
		return ""
	}
	return fmt.Sprintf("errors rose: %d in the last tick, where %s would give %.2g", t.errors, against, expected)
}

// CountError notes a failure on an endpoint that a bad policy could have caused.
func (h *Host) CountError(endpoint uint64) {
	if h.lineup.Load().inCanary(endpoint) {
		h.health.canaryErrors.Add(1)
	} else {
		h.health.liveErrors.Add(1)
	}
}

var errHealthy = errors.New("nothing to roll back")

// Review closes one tick, in which these endpoints were open. It rolls back a
// canary or a policy in force that keeps failing, or under which errors have
// risen, and then returns an error that says so.
func (h *Host) Review(endpoints []uint64) (rolledBack error) {
	_ = h.change(func(l *lineup) error { // Its error only says that nothing changed.
		bad, reason := h.health.review(l, endpoints)
		if bad == nil {
			return errHealthy
		}
		if bad == l.live && l.candidate != nil {
			l.note(l.candidate.info, RolledBack, "the policy that it was compared with was rolled back")
			l.clearCandidate()
		}
		err := l.rollBack(reason)
		rolledBack = fmt.Errorf("policy %s was rolled back to %s: %s", bad.info.Name, l.live.info.Name, reason)
		return err
	})
	return rolledBack
}

func (h *health) review(l *lineup, endpoints []uint64) (bad *seat, reason string) {
	live, canary := tick{errors: h.liveErrors.Swap(0)}, tick{errors: h.canaryErrors.Swap(0)}
	for _, id := range endpoints {
		if l.inCanary(id) {
			canary.endpoints++
		} else {
			live.endpoints++
		}
	}
	h.live.add(live)

	if h.probation > 0 {
		h.probation--
		reason = judge(&h.liveWorse, live, h.before, "the time before it")
	}
	if reason = l.live.verdict(reason); reason != "" {
		return l.live, reason
	}
	if l.percent > 0 {
		// With no endpoint outside, the record is still that of the time before.
		if reason = l.candidate.verdict(judge(&h.canaryWorse, canary, h.live, "the policy in force")); reason != "" {
			return l.candidate, reason
		}
	}
	return nil, ""
}

// verdict returns why the policy must go, or nothing.
func (s *seat) verdict(errorsRose string) string {
	if cause := s.failing.Load(); cause != nil {
		return "it keeps failing: " + (*cause).Error()
	}
	return errorsRose
}
