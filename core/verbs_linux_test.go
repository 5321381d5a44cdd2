//go:build verbs

package core

import (
	"bytes"
	"context"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/wasmlane/wasmlane/sdk"
)

// These tests need the two Soft-RoCE devices of `make test-verbs`.

var onlyVerbs = Config{Lanes: []string{sdk.KindVerbs}}

// enableVerbs lets every node and peer process use the given devices.
func enableVerbs(t *testing.T, devices string) {
	t.Setenv("WASMLANE_LANES", "shm,tcp,verbs")
	t.Setenv("WASMLANE_VERBS_DEVICES", devices)
}

// learnPlace returns when the card serves large accesses with key. The second asks the owner for that.
func learnPlace(t *testing.T, e *Endpoint, key Key) {
	t.Helper()
	for range 2 {
		must(t, e.Get(soon(t), key, 0, make([]byte, 64<<10)))
	}
	must(t, e.Fence(soon(t)))
}

// numberIn returns the number that follows label in a file.
func numberIn(t *testing.T, path, label string) int {
	text, err := os.ReadFile(path)
	must(t, err)
	_, after, _ := strings.Cut(string(text), label)
	n, err := strconv.Atoi(strings.Fields(after)[0])
	must(t, err)
	return n
}

// sends is the device's own count of send works, which RDMA reads and writes are not.
func sends(t *testing.T) int {
	time.Sleep(20 * time.Millisecond) // The kernel renews its counters every 10 ms.
	return numberIn(t, "/sys/class/infiniband/rxe0/ports/1/hw_counters/rdma_sends", "")
}

func pinnedKiB(t *testing.T) int { return numberIn(t, "/proc/self/status", "VmPin:") }

func TestVerbsEveryOperation(t *testing.T) {
	enableVerbs(t, "rxe0")
	exerciseAll(t, suiteLane{name: "verbs", kind: sdk.KindVerbs, detour: sdk.KindTCP})
}

func TestVerbsAndTCPTakeTurnsUnderEightSenders(t *testing.T) {
	enableVerbs(t, "")
	server := openNode(t, Config{})
	ledger := newLedger(server)
	e := dial(t, openNode(t, Config{Lanes: []string{sdk.KindTCP, sdk.KindVerbs}}), listen(t, server))
	flood := startFlood(soon(t), e, 8, 0)
	awaitLanes(t, e, 3)
	if plan := e.Snapshot().Plan; !strings.HasPrefix(plan.Ordered, "verbs/") || len(plan.Rules[1].Bulk) != 2 {
		t.Fatalf("the built-in policy chose %+v", plan)
	}
	for _, kind := range []string{sdk.KindTCP, sdk.KindVerbs, sdk.KindTCP, sdk.KindVerbs, sdk.KindTCP} {
		flood.advance(t)
		steerTo(e, kind)
		flood.advance(t)
	}
	ledger.settle(t, flood.stop(t))
	if s := e.Snapshot(); s.LaneChanges < 5 || laneNamed(e, "verbs/rxe0").Failures+laneNamed(e, "verbs/rxe1").Failures != 0 {
		t.Fatalf("%d changes of %+v", s.LaneChanges, s.Lanes)
	}
}

func TestVerbsLargePayloadsAreNotSentInFrames(t *testing.T) {
	enableVerbs(t, "rxe0")
	p, ctx := connect(t, onlyVerbs, Config{}), soon(t)
	const size = 8 << 20
	data, room := payload(1, size), make([]byte, size)
	region, pinned := p.server.Register(room), pinnedKiB(t)
	key, loan := region.Key(CanAll), orPanic(p.out.NewLoan(size))
	defer func() { must(t, loan.Release()) }()
	copy(loan.Bytes(), data)
	handled := make(chan struct{}, 1)
	p.server.Handle(1, func(m Message) { copy(room, m.Payload); handled <- struct{}{} })
	p.server.HandleCall("pull", func(ctx context.Context, call Call) ([]byte, error) { return nil, call.Bulk[0].Pull(ctx, 0, room) })
	source := p.client.Register(data)
	for name, transfer := range map[string]func() error{
		"put": func() error { return p.out.Put(ctx, key, 0, data) },
		"get": func() error { return p.in.Get(ctx, source.Key(CanRead), 0, room) },
		"tag": func() error {
			return WaitAll(ctx, p.in.StartRecvTag(1, ExactTag, room), p.out.StartSendTag(ctx, 1, data))
		},
		"loan": func() error { defer receive(t, handled); return p.out.Lend(ctx, 1, nil, loan, size) },
		"bulk": func() error { _, err := p.out.Call(ctx, "pull", nil, Pullable(data)); return err },
	} {
		clear(room)
		before := sends(t)
		must(t, same(transfer(), room, data))
		// In frames it would take more than a thousand.
		if used := sends(t) - before; used == 0 || used > 150 {
			t.Errorf("%s took %d sends", name, used)
		}
	}
	must(t, region.Close())
	must(t, source.Close())
	eventually(t, "all to be unpinned", func() bool { return pinnedKiB(t) == pinned })
}

func TestVerbsPutAndGetNeedNoHelpFromTheOwner(t *testing.T) {
	enableVerbs(t, "rxe0")
	server := startProcess(t, "server")
	e := dial(t, openNode(t, onlyVerbs), server.greeting)
	key, room := remoteKey(t, e, "Register"), make([]byte, 256<<10)
	learnPlace(t, e, key)
	server.pause()
	defer server.resume()
	must(t, e.Put(soon(t), key, 5, payload(7, len(room))))
	must(t, same(e.Get(soon(t), key, 5, room), room, payload(7, len(room))))
	if failures := laneNamed(e, "verbs/rxe0").Failures; failures != 0 {
		t.Fatalf("%d failures", failures)
	}
}

func TestVerbsBuffersInARegionShareItsPin(t *testing.T) {
	enableVerbs(t, "rxe0")
	const part = 256 << 10
	p, ctx, memory := connect(t, onlyVerbs, Config{}), soon(t), make([]byte, 8*part)
	before, region := pinnedKiB(t), p.client.Register(memory)
	receive := func(into []byte, seed uint64) {
		must(t, same(WaitAll(ctx, p.out.StartRecvTag(1, ExactTag, into), p.in.StartSendTag(ctx, 1, payload(seed, part))), into, payload(seed, part)))
	}
	receive(memory[:part], 1)
	eventually(t, "the region to stay pinned", func() bool { return pinnedKiB(t) >= before+len(memory)>>10 })
	receive(memory[3*part+5:][:part], 2)
	receive(memory[7*part:], 3)
	must(t, same(nil, memory[:part], payload(1, part)))
	must(t, region.Close())
	receive(memory[:part], 4)
	eventually(t, "all to be unpinned", func() bool { return pinnedKiB(t) == before })
}

func TestVerbsMemoryMappedAgainAtOneAddressIsFresh(t *testing.T) {
	enableVerbs(t, "rxe0")
	const size = 256 << 10
	p, ctx, room := connect(t, onlyVerbs, Config{}), soon(t), make([]byte, size)
	var address unsafe.Pointer
	var old Key
	for round := range uint64(3) {
		flags := unix.MAP_PRIVATE | unix.MAP_ANON
		if round > 0 {
			flags |= unix.MAP_FIXED // which drops the old pages
		}
		address = orPanic(unix.MmapPtr(-1, 0, address, size, unix.PROT_READ|unix.PROT_WRITE, flags))
		memory, want := unsafe.Slice((*byte)(address), size), payload(round, size)
		copy(memory, want)
		must(t, same(WaitAll(ctx, p.out.StartRecvTag(1, ExactTag, room), p.in.StartSendTag(ctx, 1, memory)), room, want))
		region := p.server.Register(memory)
		learnPlace(t, p.out, region.Key(CanAll))
		clear(room)
		must(t, same(p.out.Get(ctx, region.Key(CanAll), 0, room), room, want))
		if round > 0 {
			wantError(t, p.out.Put(ctx, old, 0, make([]byte, size)), "put", ErrBadKey)
			wantError(t, p.out.Get(ctx, old, 0, room), "get", ErrBadKey)
			must(t, same(nil, memory, want))
			// The card refused the put, which cost the lane.
			eventually(t, "the lane to be back", func() bool {
				lane := laneNamed(p.out, "verbs/rxe0")
				return lane.Failures == round && lane.State == LaneUp && p.in.usableLanes() == 1
			})
			learnPlace(t, p.out, region.Key(CanAll))
		}
		old = region.Key(CanAll)
		must(t, region.Close())
	}
	must(t, unix.MunmapPtr(address, size))
}

func TestVerbsCardEnforcesAKeysRights(t *testing.T) {
	enableVerbs(t, "rxe0")
	p, ctx := connect(t, onlyVerbs, Config{}), soon(t)
	memory := bytes.Clone(payload(1, 64<<10))
	region := p.server.Register(memory)
	defer region.Close()
	readOnly := region.Key(CanRead)
	learnPlace(t, p.out, readOnly)
	// The same secret, with every right claimed.
	forged, full := orPanic(readOnly.MarshalBinary()), orPanic(region.Key(CanAll).MarshalBinary())
	var key Key
	must(t, key.UnmarshalBinary(append(full[:16], forged[16:]...)))
	wantError(t, p.out.Put(ctx, key, 0, make([]byte, len(memory))), "put", ErrNoRight)
	if must(t, same(nil, memory, payload(1, len(memory)))); laneNamed(p.out, "verbs/rxe0").Failures == 0 {
		t.Fatal("the put never reached the card")
	}
}

func TestVerbsIdlePeersCostNoPinnedMemoryAndNoSpinning(t *testing.T) {
	enableVerbs(t, "rxe0")
	server, client := startSubject(t), openNode(t, onlyVerbs)
	status := "/proc/" + strconv.Itoa(server.Process.Pid) + "/status"
	ping := func() { orPanic(dial(t, client, server.greeting).Call(soon(t), "ping", payload(0, 2000))) }
	ping()
	one := numberIn(t, status, "VmPin:")
	for range 15 {
		ping()
	}
	if many := numberIn(t, status, "VmPin:"); one == 0 || many != one {
		t.Errorf("%d KiB are pinned for one peer and %d for 16", one, many)
	}
	time.Sleep(2 * time.Second)
	before := server.checkup().CPU
	time.Sleep(2 * time.Second)
	if used := server.checkup().CPU - before; used > time.Second {
		t.Errorf("an idle node used %v of 2s", used)
	}
}
