//go:build netns

package core

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/wasmlane/wasmlane/sdk"
)

func TestNetnsOneLanePerCoveredInterface(t *testing.T) {
	for name, c := range map[string]struct{ listen, lanes []string }{
		"all": {[]string{":7400"}, []string{"tcp/near0", "tcp/near1", "tcp/near2"}},
		"one": {[]string{farAddress}, []string{"tcp/near0"}},
		"two": {[]string{farAddress, "10.0.2.2:7401", "127.0.0.1:7402"}, []string{"tcp/near0", "tcp/near2"}},
	} {
		t.Run(name, func(t *testing.T) {
			isolate(t, func(t *testing.T) {
				h := startFarHost(t, c.listen[0], 3)
				h.shell("ip address add 10.0.0.3/24 dev far0; ip address add 10.0.2.3/24 dev far2")
				for _, address := range c.listen[1:] {
					h.ask("listen " + address)
				}
				e := dial(t, openNode(t, Config{}), farAddress)
				awaitLanes(t, e, len(c.lanes))
				if s := e.Snapshot(); !slices.Equal(lanesIn(s, LaneUp), c.lanes) || len(s.Lanes) != len(c.lanes)+1 {
					t.Fatalf("want %v and shm: %+v", c.lanes, s.Lanes)
				}
				h.settle(startFlood(soon(t), e, 3, 100).stop(t))
				for _, lane := range c.lanes {
					if laneNamed(e, lane).BytesSent < 100_000 {
						t.Errorf("%s is idle: %+v", lane, e.Snapshot().Lanes)
					}
				}

				// A peer that comes by loopback is sent to no other address.
				if name == "all" {
					h.ask("dial 127.0.0.1:7400")
					endpoints := h.checkup().Snapshot.Endpoints
					if lanes := endpoints[len(endpoints)-1].Lanes; len(lanes) != 2 {
						t.Errorf("over loopback: %+v", lanes)
					}
				}
			})
		})
	}
}

func TestNetnsOnlyIPv6(t *testing.T) {
	isolate(t, func(t *testing.T) {
		h := startFarHost(t, ":7400", 0)
		h.link(0, "fd00::%d/64")
		h.link(1, "fd01::%d/64")
		// The peer offers these first, and no route leads to them.
		h.shell("ip address add 10.0.0.2/24 dev far0; ip address add 10.0.1.2/24 dev far1")
		e := dial(t, openNode(t, Config{}), "[fd00::2]:7400")
		awaitLanes(t, e, 2)
		h.settle(startFlood(soon(t), e, 3, 100).stop(t))
		if lane := laneNamed(e, "tcp/near1"); lane.BytesSent < 100_000 || !lane.Encrypted {
			t.Errorf("%+v", e.Snapshot().Lanes)
		}
	})
}

func TestNetnsSameBridgeOnBothHosts(t *testing.T) {
	isolate(t, func(t *testing.T) {
		const bridge = "ip link add docker0 type bridge; ip address add 172.17.0.1/16 dev docker0; ip link set docker0 up"
		h := startFarHost(t, ":7400", 1)
		shell(t, bridge)
		h.shell(bridge + "; ip address add fd17::1/64 dev docker0")
		client := openNode(t, Config{})
		for _, c := range []struct {
			reason    string
			neighbour *Config
		}{
			{"connection refused", nil},
			{"another process answers", &Config{}},
			{"keys differ", &Config{Key: bytes.Repeat([]byte{8}, KeySize)}},
		} {
			t.Run(c.reason, func(t *testing.T) {
				if c.neighbour != nil {
					n := openNode(t, *c.neighbour)
					_, err := n.Listen(":7400")
					must(t, err)
					defer func() {
						if len(n.Endpoints()) != 0 {
							t.Error("the neighbour got an endpoint")
						}
					}()
				}
				e := dial(t, client, farAddress)
				defer e.Close()
				awaitRejection(t, e, "tcp/docker0", c.reason)
				if reason := laneNamed(e, "tcp/docker0").Reason; !strings.Contains(reason, "172.17.0.1") || !strings.Contains(reason, "fd17::1") {
					t.Errorf("an address is missing from: %s", reason)
				}
				wantEveryPath(t, e)
			})
		}
	})
}

func limitRate(t *testing.T, link int, rate string) {
	shell(t, fmt.Sprintf("tc qdisc replace dev near%d root tbf rate %s burst 64k latency 50ms", link, rate))
}

// twoRails returns an endpoint on two links, and what sends it checked payloads and says how long they took.
func twoRails(t *testing.T, config Config) (farHost, *Endpoint, func(count, size int) time.Duration) {
	h := startFarHost(t, ":7400", 2)
	e := dial(t, openNode(t, config), farAddress)
	awaitLanes(t, e, 2)
	// Both sides make their test data now, and not while a transfer is timed.
	_, err := e.Call(soon(t), "check", nil)
	must(t, err)
	noise()
	return h, e, func(count, size int) time.Duration {
		began := time.Now()
		for range count {
			_, err := e.Call(soon(t), "check", payload(0, size))
			if err != nil {
				t.Error(err)
			}
		}
		return time.Since(began)
	}
}

func useOneRail(e *Endpoint) {
	steer(e, func(lanes []sdk.Lane) sdk.Plan { return sdk.NewPlan("one rail", lanes[0]) })
}

func TestNetnsTwoRailsAreNearlyTwiceOne(t *testing.T) {
	isolate(t, func(t *testing.T) {
		const count, size = 1, 16 << 20
		_, e, send := twoRails(t, Config{})
		// The rate is low, so that the limit sets the time even on a busy machine.
		limitRate(t, 0, "40mbit")
		limitRate(t, 1, "40mbit")
		megabits := func(d time.Duration) float64 { return count * size * 8 / 1e6 / d.Seconds() }
		// A busy machine can only add time, so the best of each counts.
		one, two := patience, patience
		eventually(t, "two rails at 1.8 times the rate of one", func() bool {
			e.replan()
			two = min(two, send(count, size))
			useOneRail(e)
			one = min(one, send(count, size))
			t.Logf("one rail %.1f Mbit/s, two %.1f: %.2f times", megabits(one), megabits(two), one.Seconds()/two.Seconds())
			return one.Seconds() >= 1.8*two.Seconds()
		})
		if megabits(one) > 40 {
			t.Error("want one rail within its limit of 40 Mbit/s")
		}
	})
}

func TestNetnsSlowRailDoesNotHoldUpTheTail(t *testing.T) {
	isolate(t, func(t *testing.T) {
		const count, size = 8, 2 << 20
		_, e, send := twoRails(t, Config{})
		limitRate(t, 0, "100mbit")
		// A busy machine holds up some tries, but cannot make one quick.
		alone := patience
		eventually(t, "the slow rail to be used, and the transfers not held up", func() bool {
			limitRate(t, 1, "100mbit")
			useOneRail(e)
			alone = min(alone, send(count, size))
			weigh(e, 1, 1)
			even := shareOf(e, "tcp/near1", func() { send(1, 4*size) })
			limitRate(t, 1, "1mbit")
			var took time.Duration
			share := shareOf(e, "tcp/near1", func() { took = send(count, size) })
			t.Logf("the fast rail alone %v, beside one at a hundredth of its rate %v, which was given %.3f of the bytes after %.2f", alone, took, share, even)
			// Waiting for an even share would take 50 times as long.
			return even > 0.3 && share > 0 && took <= alone*3/2
		})
	})
}

func TestNetnsDeadRailsChunksMove(t *testing.T) {
	isolate(t, func(t *testing.T) {
		// The lane is never given up, so only the transfer itself can move the chunks.
		h, e, send := twoRails(t, Config{LaneTimeout: time.Hour})
		limitRate(t, 0, "100mbit")
		limitRate(t, 1, "100mbit")
		took := make(chan time.Duration)
		go func() { took <- send(3, 8<<20) }()
		eventually(t, "chunks on the second rail", func() bool { return laneNamed(e, "tcp/near1").BytesSent > largeSize })
		outages["packets dropped"].begin(h, 1)
		t.Logf("24 MiB, which take one rail 2.1s, took %v", receive(t, took))
		sent, got := laneNamed(e, "tcp/near1").BytesSent, uint64(0)
		for _, lane := range h.checkup().Snapshot.Endpoints[0].Lanes {
			if lane.Name == "tcp/far1" {
				got = lane.BytesReceived
			}
		}
		if got == 0 || got >= sent {
			t.Errorf("no chunk was lost: %d bytes sent and %d received", sent, got)
		}
		outages["packets dropped"].end(h, 1)
		eventually(t, "the rail to be used again", func() bool { return shareOf(e, "tcp/near1", func() { send(1, 4<<20) }) > 0.3 })
	})
}

func TestNetnsWeightsAreFollowed(t *testing.T) {
	isolate(t, func(t *testing.T) {
		_, e, send := twoRails(t, Config{})
		weigh(e, 3, 1)
		// On a busy machine the lanes do not keep up at every try.
		eventually(t, "three quarters of the bytes on the first rail", func() bool {
			share := shareOf(e, "tcp/near0", func() { send(100, 256<<10) })
			t.Logf("with weights of 3 and 1 the first rail carried %.3f", share)
			return 0.7 < share && share < 0.8
		})
	})
}
