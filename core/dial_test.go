package core

import (
	"bytes"
	"context"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

// closedPort returns an address where nothing listens. A connection that it once accepted
// keeps the system from handing the port to anyone else, but the test may listen there.
func closedPort(t tb) string {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer l.Close()
	near, err := net.Dial("tcp", l.Addr().String())
	must(t, err)
	t.Cleanup(func() { near.Close() })
	far, err := l.Accept()
	must(t, err)
	t.Cleanup(func() { far.Close() })
	return l.Addr().String()
}

// onceRefused returns a context that expires when a dial of n has been refused.
func onceRefused(t tb, n *Node) context.Context {
	return expiringWhen(t, func() bool { return recorded(n, syscall.ECONNREFUSED.Error()) > 0 })
}

func TestEndpointStartsOnTCPAndMovesToSharedMemory(t *testing.T) {
	t.Parallel()
	server, client := startProcess(t, "server"), openNode(t, Config{})
	events := client.Events(soon(t))
	e := dial(t, client, " "+server.greeting+"\n")
	server.settle(startFlood(soon(t), e, 8, 50).stop(t))
	awaitOrdered(t, e, "shm")
	for event := range events {
		if event.Kind == EventLaneUp {
			if event.Lane != "tcp/lo" || laneOf(e, "tcp").Encrypted {
				t.Errorf("first lane: %+v of %+v", event, e.Snapshot().Lanes)
			}
			break
		}
	}
}

func TestDialErrorsNameTheCause(t *testing.T) {
	t.Parallel()
	n := openNode(t, Config{})
	for address, text := range map[string]string{
		"": "missing port", "127.0.0.1": "missing port", "127.0.0.1:http!": "not a number", "127.0.0.1:70000": "not a number", "a:b:c": "too many colons",
	} {
		_, err := n.Dial(context.Background(), address)
		wantError(t, err, text, ErrNotSent)
	}
	absent := closedPort(t)
	_, err := n.Dial(onceRefused(t, n), absent)
	wantError(t, err, absent, syscall.ECONNREFUSED, ErrNotSent)

	_, err = n.Listen("")
	wantError(t, err, "address is empty")
	_, err = n.Listen(listen(t, n))
	wantError(t, err, "listen", syscall.EADDRINUSE)

	must(t, n.Close())
	_, err = n.Dial(context.Background(), absent)
	wantError(t, err, "dial", net.ErrClosed)
}

func TestWrongKeyIsRefusedAtOnce(t *testing.T) {
	t.Parallel()
	server := openNode(t, Config{})
	client := openNode(t, Config{Key: bytes.Repeat([]byte{8}, KeySize)})
	_, err := client.Dial(soon(t), listen(t, server))
	wantError(t, err, "this node read its key from Config.Key", ErrKeyMismatch)
	eventually(t, "the server's record", func() bool { return recorded(server, "keys differ") > 0 })
	if attempts := recorded(client, "keys differ"); attempts != 1 || len(server.Endpoints()) != 0 {
		t.Fatalf("%d attempts, %d endpoints", attempts, len(server.Endpoints()))
	}
}

func TestLanesThatNobodySharesAreAnError(t *testing.T) {
	t.Parallel()
	server, client := openNode(t, Config{Lanes: []string{" TCP\n"}}), openNode(t, Config{Lanes: []string{"shm"}})
	_, err := client.Dial(soon(t), listen(t, server))
	wantError(t, err, "shm: the peer's settings do not allow shm", ErrNoLane)
}

func TestWithoutSharedMemoryTrafficTakesTCPAndSaysWhy(t *testing.T) {
	t.Parallel()
	p := connect(t, Config{}, Config{Limits: Limits{SharedMemory: 1}})
	eventually(t, "shm to be rejected", func() bool { return recorded(p.client, "at the peer: cannot create shared memory") > 0 })
	if lane := laneOf(p.out, "shm"); lane.State != LaneRejected || lane.Reason == "" {
		t.Fatalf("shm: %+v", lane)
	}
	newLedger(p.server).settle(t, startFlood(soon(t), p.out, 3, 50).stop(t))
}

// A relay forwards TCP connections over loopback, and can cut them.
type relay struct {
	address string
	// cutAfter is called for each direction of each connection, and says how many bytes pass.
	cutAfter func() int64
	cuts     atomic.Int64
}

func startRelay(t tb, target string, cutAfter func() int64) *relay {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	r := &relay{address: l.Addr().String(), cutAfter: cutAfter}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	t.Cleanup(func() {
		l.Close()
		cancel()
		running.Wait()
	})
	running.Go(func() {
		for {
			near, err := l.Accept()
			if err != nil {
				return
			}
			far, err := net.Dial("tcp", target)
			if err != nil {
				near.Close()
				continue
			}
			context.AfterFunc(ctx, func() { near.Close() })
			for _, way := range [][2]net.Conn{{near, far}, {far, near}} {
				limit := r.cutAfter()
				running.Go(func() {
					if _, err := io.CopyN(way[1], way[0], limit); err == nil {
						r.cuts.Add(1)
					}
					near.Close()
					far.Close()
				})
			}
		}
	})
	return r
}

func TestRelayedLoopbackIsEncrypted(t *testing.T) {
	t.Parallel()
	server, client := openNode(t, Config{}), openNode(t, Config{})
	r := startRelay(t, listen(t, server), func() int64 { return 1 << 40 })
	e := dial(t, client, r.address)
	defer e.Close()
	if !laneOf(e, "tcp").Encrypted {
		t.Fatalf("lanes: %+v", e.Snapshot().Lanes)
	}
}

// lagging is a context whose timer has yet to run, as on a busy machine.
type lagging struct {
	context.Context
	deadline func() time.Time
}

func (l lagging) Deadline() (time.Time, bool) { return l.deadline(), true }

func TestDialKeepsItsLastFailurePastTheDeadline(t *testing.T) {
	n := openNode(t, Config{})
	deadline := func() time.Time {
		if recorded(n, "refused") > 0 {
			return time.Unix(1, 0)
		}
		return time.Now().Add(time.Hour)
	}
	_, err := n.Dial(lagging{soon(t), deadline}, closedPort(t))
	wantError(t, err, "refused", context.DeadlineExceeded, syscall.ECONNREFUSED)
}
