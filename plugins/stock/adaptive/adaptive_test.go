package adaptive

import (
	"testing"
	"time"

	"github.com/wasmlane/wasmlane/sdk"
	"github.com/wasmlane/wasmlane/sdk/sdktest"
	"github.com/wasmlane/wasmlane/sdk/situation"
)

const (
	eth0, eth1 = "tcp/eth0", "tcp/eth1"
	fast, slow = 1e9, 1e7
	endless    = 1e12
)

// A model is an endpoint with two links, each of which has a queue when it is offered more than it can carry.
type model struct {
	h    sdktest.Harness
	plan sdk.Plan
	// messages and bulk are what the application offers, and capacity what the links carry, in bytes a second.
	messages, bulk float64
	capacity       [2]float64
	delay          [2]time.Duration
	// average trails the round trips as the core's does, by two probes a second.
	average [2]time.Duration
}

func twoLinks() sdk.SelectInput {
	return situation.Remote(situation.TCP("eth0"), situation.TCP("eth1"))
}

func newModel(t *testing.T, messages, bulk float64) *model {
	h := sdktest.New(t, Policy())
	return &model{h: h, plan: h.Select(twoLinks()), messages: messages, bulk: bulk, capacity: [2]float64{fast, fast}}
}

func (m *model) striped() bool { return len(m.plan.Rules) > 0 && len(m.plan.Rules[1].Bulk) == 2 }

// run returns how often the ordered lane moved in so many seconds, and for how many it was eth0.
func (m *model) run(seconds int) (moves, onEth0 int) {
	for range seconds {
		in := sdk.ReconfigureInput{SelectInput: twoLinks(), Plan: m.plan, Interval: time.Second}
		for i := range in.Lanes {
			lane, messages, bulk := &in.Lanes[i], 0.0, 0.0
			if lane.Name == m.plan.Ordered {
				messages, bulk = min(m.messages, m.capacity[i]), m.bulk
				in.Sizes[13] = uint64(messages / 4096)
			}
			if m.striped() {
				bulk = m.bulk / 2
			}
			lane.Throughput = uint64(min(messages+bulk, m.capacity[i]))
			in.Sizes[21] += (lane.Throughput - uint64(messages)) >> 20
			if lane.RoundTrip += m.delay[i]; messages == m.capacity[i] {
				lane.RoundTrip += time.Duration(4e6/m.capacity[i]*float64(time.Second)) + 50*time.Millisecond
			}
			m.average[i] += (lane.RoundTrip - m.average[i]) * 7 / 16
			lane.RoundTrip = m.average[i]
		}
		if m.plan, _ = m.h.Reconfigure(in); m.plan.Ordered != in.Plan.Ordered {
			moves++
		}
		if m.plan.Ordered == eth0 {
			onEth0++
		}
	}
	return moves, onEth0
}

func TestLeavesAndComesBack(t *testing.T) {
	throttle := func(m *model) { m.capacity[0] = slow }
	for name, c := range map[string]struct {
		messages, bulk float64
		degrade        func(*model)
		mostMoves      int
	}{
		"throttled under bulk": {0, endless, throttle, 0},
		"throttled under both": {fast / 2, endless, throttle, 0},
		"delayed":              {1e4, 0, func(m *model) { m.delay[0] = 50 * time.Millisecond }, 0},
		// With no bulk to try the lane with, only messages can: once after each rest.
		"throttled under messages": {endless, 0, throttle, 16},
	} {
		m := newModel(t, c.messages, c.bulk)
		c.degrade(m)
		if m.run(2); m.plan.Ordered != eth1 || m.striped() {
			t.Errorf("%s: it did not leave: %+v", name, m.plan)
		}
		if moves, onEth0 := m.run(600); moves > c.mostMoves || onEth0 > c.mostMoves {
			t.Errorf("%s: %d moves and %d s on the bad lane in ten minutes", name, moves, onEth0)
		}
		m.capacity[0], m.delay[0] = fast, 0
		if m.run(150); m.plan.Ordered != eth0 || !m.striped() {
			t.Errorf("%s: it did not come back: %+v", name, m.plan)
		}
	}
}

func TestGoodLanesDoNotTakeTurns(t *testing.T) {
	for name, c := range map[string]struct {
		messages, bulk float64
		mostMoves      int
	}{"light": {1e6, 1e6, 0}, "full of bulk": {1e6, endless, 0}, "mostly messages": {5e8, 1e7, 0}, "full of messages": {endless, 0, 2}} {
		if moves, _ := newModel(t, c.messages, c.bulk).run(120); moves > c.mostMoves {
			t.Errorf("%s: %d moves", name, moves)
		}
	}
}

func TestOneBadTickIsForgiven(t *testing.T) {
	m := newModel(t, 1e4, 0)
	for i := range 20 {
		m.delay[0] = time.Duration(max(i%5-3, 0)) * 16 * time.Millisecond
		if moves, _ := m.run(1); moves > 0 {
			t.Fatalf("it moved at tick %d", i)
		}
	}
}

func TestARestingLaneIsRecalledIfTheOtherIsWorse(t *testing.T) {
	m := newModel(t, endless, 0)
	m.capacity[1] = slow
	if moves, _ := m.run(4); moves != 2 || m.plan.Ordered != eth0 {
		t.Errorf("%d moves to %+v", moves, m.plan)
	}
}

func TestSelectRemembersButAlwaysHasAPlan(t *testing.T) {
	m := newModel(t, 0, endless)
	m.capacity[0] = slow
	m.run(2)
	stranger := twoLinks()
	stranger.Endpoint++
	if plan := m.h.Select(stranger); plan.Ordered != eth0 {
		t.Errorf("another endpoint: %+v", plan)
	}
	if plan := m.h.Select(twoLinks()); plan.Ordered != eth1 {
		t.Errorf("both lanes: %+v", plan)
	}
	if plan := m.h.Select(situation.Remote(situation.TCP("eth0"))); plan.Ordered != eth0 {
		t.Errorf("only the degraded lane: %+v", plan)
	}
}

// Probes wait behind a slow lane's queue, so for a while it looks better than the lane that messages have just left.
func TestALaneIsNotBlamedForAQueueThatHasLeft(t *testing.T) {
	m := newModel(t, endless, 0)
	m.capacity[0] = slow
	for moves, seconds := 0, 0; moves < 2; seconds++ {
		moved, _ := m.run(1)
		if moves += moved; seconds > 60 {
			t.Fatal("messages never tried the slow lane again")
		}
	}
	in := sdk.ReconfigureInput{SelectInput: twoLinks(), Plan: m.plan, Interval: time.Second}
	in.Lanes[0].Throughput, in.Sizes[13] = slow, uint64(slow)/4096
	for in.Lanes[1].RoundTrip = 60 * time.Millisecond; in.Lanes[1].RoundTrip > time.Millisecond; in.Lanes[1].RoundTrip /= 2 {
		if plan, changed := m.h.Reconfigure(in); changed {
			t.Fatalf("at a round trip of %v: %+v", in.Lanes[1].RoundTrip, plan)
		}
	}
}
