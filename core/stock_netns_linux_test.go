//go:build netns

package core

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/wasmlane/wasmlane/plugins/stock"
)

const (
	wellRate, slowRate = "200mbit", "10mbit"
	// slowSpell outlasts the adaptive policy's first rest, so that its try of the slow link is paid for.
	slowSpell = 20 * time.Second
)

// keepCalling runs one caller for each size until the test ends, and counts the payload that the peer has checked.
func keepCalling(t *testing.T, e *Endpoint, sizes []int) *atomic.Uint64 {
	var delivered atomic.Uint64
	var callers sync.WaitGroup
	t.Cleanup(callers.Wait)
	for _, size := range sizes {
		callers.Go(func() {
			for t.Context().Err() == nil {
				if _, err := e.Call(context.WithoutCancel(t.Context()), "check", payload(0, size)); err != nil {
					t.Error(err)
					return
				}
				delivered.Add(uint64(size))
			}
		})
	}
	return &delivered
}

func megabitsDuring(d time.Duration, delivered *atomic.Uint64) float64 {
	before, began := delivered.Load(), time.Now()
	time.Sleep(d)
	return float64(delivered.Load()-before) * 8 / 1e6 / time.Since(began).Seconds()
}

func TestNetnsStockPoliciesLeaveASlowLink(t *testing.T) {
	const small, large = 16 << 10, 1 << 20
	for name, c := range map[string]struct {
		policy    string
		sizes     []int
		leastGain float64
		// mostMoves allows for leaving, and where only messages can try the link, for two tries.
		mostMoves uint64
	}{
		"adaptive with messages": {stock.Adaptive, []int{small, small, small, small, small, small, small, small}, 5, 5},
		// Striping alone gets three quarters of the links' rate here, so no policy can gain more than about 1.4.
		"adaptive with both":          {stock.Adaptive, []int{small, small, small, small, large, large}, 1.05, 1},
		"highest-bandwidth with both": {stock.HighestBandwidth, []int{small, small, small, small, large, large}, 1.05, 1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			isolate(t, func(t *testing.T) {
				_, e, _ := twoRails(t, Config{})
				limitRate(t, 0, slowRate)
				limitRate(t, 1, wellRate)
				delivered := keepCalling(t, e, c.sizes)
				time.Sleep(time.Second)
				fixed := megabitsDuring(slowSpell/4, delivered)

				limitRate(t, 0, wellRate)
				must(t, e.node.LoadPolicy(soon(t), stockWasm(t, c.policy)))
				whole := func() bool {
					s := e.Snapshot()
					rules := s.Plan.Rules
					bulk := rules[len(rules)-1].Bulk
					return len(bulk) == 2 && 2*bulk[0].Weight > bulk[1].Weight && (s.Plan.Ordered == "tcp/near0" || c.policy != stock.Adaptive)
				}
				well := megabitsDuring(slowSpell/2, delivered)
				eventually(t, "a plan with both links", whole)
				settled := e.Snapshot().LaneChanges

				limitRate(t, 0, slowRate)
				slowed := megabitsDuring(slowSpell, delivered)
				moves := e.Snapshot().LaneChanges - settled
				if slowed < c.leastGain*fixed || moves > c.mostMoves {
					t.Errorf("want %v times the fixed plan's rate, and at most %d moves", c.leastGain, c.mostMoves)
				}

				limitRate(t, 0, wellRate)
				var back time.Duration
				var again, share float64
				// Back means in the plan, and carrying a good part of the traffic.
				for mended := time.Now(); share < 0.25; time.Sleep(100 * time.Millisecond) {
					if back = time.Since(mended).Round(time.Second); back > time.Minute {
						t.Fatalf("it did not come back: %+v", e.Snapshot())
					}
					if whole() {
						share = shareOf(e, "tcp/near0", func() { again = megabitsDuring(2*time.Second, delivered) })
					}
				}
				t.Logf("Mbit/s with both links well: %.0f (%d moves); with one slowed: %.1f under the fixed plan, %.1f (%.1f times, %d moves) under the policy; back after %v at %.0f, %.2f of it on the mended link",
					well, settled, fixed, slowed, slowed/fixed, moves, back, again, share)
			})
		})
	}
}
