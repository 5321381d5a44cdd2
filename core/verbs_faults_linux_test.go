//go:build verbs

package core

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/wasmlane/wasmlane/sdk"
)

// inGuest runs a shell command that changes the guest's devices, and refuses to anywhere else.
func inGuest(t *testing.T, command string) {
	t.Helper()
	output, err := exec.Command("sh", "-ec", "grep -q '^host / 9p' /proc/mounts; "+command).CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v: %s", command, err, output)
	}
}

func TestVerbsKilledClientsLeaveNothingBehind(t *testing.T) {
	enableVerbs(t, "rxe0")
	killClients(t, "verbs/rxe0")
}

func TestVerbsBufferIsUntouchedAfterAStoppedPeerResumes(t *testing.T) {
	enableVerbs(t, "rxe0")
	stopInMidTransfer(t, map[string]Config{"verbs": onlyVerbs})
}

func TestVerbsDeviceFailsInMidTransferAndComesBack(t *testing.T) {
	for name, fault := range map[string]struct{ strike, mend string }{
		"port down":    {"ip link set d1 down", "ip link set d1 up"},
		"address lost": {"ip addr del 192.0.2.2/32 dev d1", "ip addr add 192.0.2.2/32 dev d1"},
		"removed": {"ip link del d1", "while [ -e /sys/class/infiniband/rxe1 ]; do sleep 0.1; done; ip link add d1 type dummy; " +
			"ip addr add 192.0.2.2/32 dev d1; ip link set d1 mtu 9000 up; rdma link add rxe1 type rxe netdev d1"},
	} {
		t.Run(name, func(t *testing.T) {
			enableVerbs(t, "")
			p := connect(t, onlyVerbs, Config{})
			awaitLanes(t, p.out, 2)
			awaitLanes(t, p.in, 2)
			ledger := newLedger(p.server)
			steer(p.out, func(lanes []sdk.Lane) sdk.Plan {
				return sdk.NewPlan("ordered on the rail that fails", lanes[slices.IndexFunc(lanes, func(l sdk.Lane) bool { return l.Name == "verbs/rxe1" })], lanes...)
			})
			parts := slices.Repeat([][]byte{payload(3, 16<<20)}, 6)
			room, second := make([]byte, 96<<20), func() LaneSnapshot { return laneNamed(p.in, "verbs/rxe1") }
			transfer := func() []*Request {
				clear(room)
				return []*Request{p.in.StartRecvTag(1, ExactTag, room), p.out.StartSendTag(soon(t), 1, parts...)}
			}
			requests := transfer()
			eventually(t, "both rails to carry part", func() bool {
				return second().BytesReceived > 1<<20 && laneNamed(p.in, "verbs/rxe0").BytesReceived > 1<<20
			})
			flood := startFlood(soon(t), p.out, 3, 0)
			inGuest(t, fault.strike)
			eventually(t, "the lane to fail", func() bool { return second().Failures > 0 })
			if requests[0].Done() {
				t.Fatal("the transfer outran the fault")
			}
			t.Log(second().Reason)
			must(t, same(WaitAll(soon(t), requests...), room, slices.Concat(parts...)))
			ledger.settle(t, flood.stop(t))

			inGuest(t, fault.mend)
			awaitLanes(t, p.out, 2)
			awaitLanes(t, p.in, 2)
			before := second().BytesReceived
			parts = parts[:1]
			must(t, same(WaitAll(soon(t), transfer()...), room[:16<<20], parts[0]))
			if second().BytesReceived < before+1<<20 {
				t.Fatalf("the rail is not in use again: %+v", second())
			}
		})
	}
}

func TestVerbsOnlyDeviceFailsAndTCPTakesOver(t *testing.T) {
	enableVerbs(t, "rxe1")
	p := connect(t, Config{Lanes: []string{sdk.KindTCP, sdk.KindVerbs}}, Config{})
	awaitOrdered(t, p.out, "verbs/rxe1")
	ledger := newLedger(p.server)
	flood := startFlood(soon(t), p.out, 4, 0)
	// Puts that are with the card when it fails are made again.
	memory := make([]byte, 256<<10)
	region := p.server.Register(memory)
	defer region.Close()
	putUntilOrdered := func(lane string) {
		for round := uint64(0); round < 5 || p.out.Snapshot().Plan.Ordered != lane; round++ {
			want := payload(round, len(memory))
			must(t, same(p.out.Put(soon(t), region.Key(CanAll), 0, want), memory, want))
		}
	}
	for _, step := range [][2]string{{"true", "verbs/rxe1"}, {"ip link set d1 down", "tcp/lo"}, {"ip link set d1 up", "verbs/rxe1"}} {
		changed := inBackground(func() error { inGuest(t, step[0]); return nil })
		putUntilOrdered(step[1])
		must(t, receive(t, changed))
		flood.advance(t)
	}
	ledger.settle(t, flood.stop(t))
}

func TestVerbsLockedMemoryLimitIsNamed(t *testing.T) {
	enableVerbs(t, "rxe0")
	limited := func(bytes string) (*process, *Endpoint) {
		server := startSubject(t, "prlimit", "--memlock="+bytes, "setpriv", "--bounding-set=-ipc_lock")
		return server, dial(t, openNode(t, Config{Lanes: []string{sdk.KindTCP, sdk.KindVerbs}}), server.greeting)
	}
	t.Run("too low for a port", func(t *testing.T) {
		_, e := limited("65536")
		const want = "the locked-memory limit is 64KiB and a port needs 2.5"
		eventually(t, "the limit to be logged", func() bool { return recorded(e.node, want) > 0 })
		orPanic(e.Call(soon(t), "check", payload(0, largeSize)))
		if lane := laneNamed(e, "verbs/rxe0"); lane.State != LaneRejected || !strings.Contains(lane.Reason, want) || e.Snapshot().Plan.Ordered != "tcp/lo" {
			t.Fatalf("%+v", e.Snapshot())
		}
	})
	t.Run("too low for a payload", func(t *testing.T) {
		server, e := limited("2700000")
		awaitOrdered(t, e, "verbs/rxe0")
		server.awaitOrdered("verbs/rxe0")
		orPanic(e.Call(soon(t), "check", payload(0, 4<<20)))
		key, room := remoteKey(t, e, "Register"), make([]byte, 1<<20)
		for range 4 {
			must(t, same(e.Get(soon(t), key, 0, room), room, payload(0, len(room))))
		}
		named := slices.ContainsFunc(server.checkup().Snapshot.Errors, func(r ErrorRecord) bool {
			return strings.Contains(r.Text, "payloads are copied") && strings.Contains(r.Text, "locked-memory limit")
		})
		if lane := laneNamed(e, "verbs/rxe0"); !named || lane.Failures != 0 || lane.BytesReceived < 4<<20 {
			t.Fatalf("%+v\n%+v", lane, server.checkup().Snapshot.Errors)
		}
	})
}

func TestVerbsPathIsChosenAndProved(t *testing.T) {
	// Entry 0 of the table is link-local, and this leaves a gap after it.
	inGuest(t, "ip addr add 192.0.2.9/32 dev d1; ip addr del 192.0.2.2/32 dev d1")
	defer inGuest(t, "ip addr add 192.0.2.2/32 dev d1; ip addr del 192.0.2.9/32 dev d1; ip link set d1 mtu 9000")
	on := func(v Verbs) Config { return Config{Lanes: []string{sdk.KindTCP, sdk.KindVerbs}, Verbs: v} }
	rxe1 := Verbs{Devices: []string{"rxe1"}, TrafficClass: 106, ServiceLevel: 3}
	t.Run("a gap in the table", func(t *testing.T) {
		p := connect(t, on(rxe1), on(rxe1))
		awaitOrdered(t, p.out, "verbs/rxe1")
		devices := p.client.describeVerbs().Devices
		if !strings.HasPrefix(devices[1].Details["addresses"], "192.0.2.9 (GID 2), fe80::") || !strings.Contains(devices[0].Reason, "only rxe1") {
			t.Fatalf("%+v", devices)
		}
	})
	t.Run("an index in the gap", func(t *testing.T) {
		p := connect(t, on(rxe1), on(Verbs{Devices: rxe1.Devices, GIDIndex: new(1)}))
		eventually(t, "the reason", func() bool { return recorded(p.client, "at the peer: its GID table has no entry 1") > 0 })
	})
	t.Run("no way between the ports", func(t *testing.T) {
		// The guest's two devices cannot reach each other.
		p := connect(t, on(rxe1), on(Verbs{Devices: []string{"rxe0"}}))
		eventually(t, "the reason", func() bool {
			return recorded(p.client, "no round trip from 192.0.2.9 (GID 2 of rxe1) to 192.0.2.1") > 0
		})
		if plan := p.out.Snapshot().Plan; plan.Ordered != "tcp/lo" {
			t.Fatalf("%+v", plan)
		}
	})
}
