package core

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/wasmlane/wasmlane/hostfabric/memory"
	"github.com/wasmlane/wasmlane/protocols/handshake"
	"github.com/wasmlane/wasmlane/protocols/wire"
)

// wantTraffic checks that messages of every size get from e to the node at its other end.
func wantTraffic(t tb, e *Endpoint, to *Node) {
	t.Helper()
	newLedger(to).settle(t, startFlood(soon(t), e, 3, 24).stop(t))
}

func TestNodeDialsItself(t *testing.T) {
	t.Parallel()
	for lane, config := range laneConfigs {
		t.Run(lane, func(t *testing.T) {
			n := openNode(t, config)
			e := dial(t, n, listen(t, n))
			if len(n.Endpoints()) != 2 || e.Peer().Incarnation != n.Snapshot().Node.Incarnation {
				t.Fatalf("%+v", n.Snapshot())
			}
			for _, side := range n.Endpoints() {
				wantTraffic(t, side, n)
			}
			must(t, n.Close())
		})
	}
}

func TestTwoNodesDialEachOtherAtOnce(t *testing.T) {
	t.Parallel()
	for lane, config := range laneConfigs {
		t.Run(lane, func(t *testing.T) {
			const each = 4
			nodes := []*Node{openNode(t, config), openNode(t, config)}
			addresses, ctx := []string{listen(t, nodes[0]), listen(t, nodes[1])}, soon(t)
			var diallers sync.WaitGroup
			for i := range 2 * each {
				diallers.Go(func() {
					if _, err := nodes[i%2].Dial(ctx, addresses[1-i%2]); err != nil {
						t.Error(err)
					}
				})
			}
			diallers.Wait()
			for i, n := range nodes {
				if len(n.Endpoints()) != 2*each {
					t.Fatalf("%d endpoints", len(n.Endpoints()))
				}
				for _, e := range n.Endpoints() {
					wantTraffic(t, e, nodes[1-i])
				}
			}
		})
	}
}

func TestFloorOnBackOffHoldsAgainstAPolicy(t *testing.T) {
	t.Parallel()
	board := newSwitchboard()
	p := board.join(t, Config{}, Config{}, linkA, linkB)
	must(t, p.client.LoadPolicy(soon(t), testWasm(t, "bysize")))
	began := time.Now()
	board.set((*memory.Wire).Cut, linkB)
	// The first strike is on the live connection, and seven waits double up to the floor.
	const attempts, least = 1 + 7 + 4, 127*time.Millisecond + 4*maxFloor
	eventually(t, "the attempts", func() bool { return board.strikes() >= attempts })
	took, policy := time.Since(began), p.client.Snapshot().Policy
	if took < least || policy.Calls < attempts-1 || policy.Failures != 0 {
		t.Errorf("%d attempts in %v under %+v", attempts, took, policy)
	}
	wantTraffic(t, p.out, p.server)
	board.set(nil, linkB)
	awaitLanes(t, p.out, 2)
}

func TestLaneThatFailsAsSoonAsItIsUpBacksOff(t *testing.T) {
	t.Parallel()
	inVirtualTime(t, func(t *testing.T) {
		var book logBook
		board := newSwitchboard()
		p := board.join(t, Config{Logger: book.logger()}, Config{}, linkA, linkB)
		board.set(func(w *memory.Wire) { time.AfterFunc(time.Millisecond, w.Cut) }, linkB)
		time.Sleep(time.Minute)
		if failures, lines := laneNamed(p.out, "memory/"+linkB).Failures, book.count("\n"); failures < 50 || failures > 80 || lines == 0 || lines > 20 {
			t.Errorf("%d failures in a minute; the log says:\n%s", failures, &book)
		}
		wantTraffic(t, p.out, p.server)
	})
}

func handshakeFailures(n *Node) (count uint64) {
	for _, r := range n.Snapshot().Errors {
		if r.Op == "handshake" {
			count += r.Count
		}
	}
	return count
}

const httpRequest = "GET / HTTP/1.1\r\nHost: localhost\r\n\r\n"

func TestStrayClientsAreDroppedAndCounted(t *testing.T) {
	t.Parallel()
	p := pairOn(t, "tcp")
	l, f := newLedger(p.server), startFlood(soon(t), p.out, 1, 0)
	say := func(text string) func(*net.TCPConn) error {
		return func(conn *net.TCPConn) error {
			fmt.Fprint(conn, text)
			return conn.CloseWrite()
		}
	}
	for name, stray := range map[string]func(*net.TCPConn) error{
		"resets": func(conn *net.TCPConn) error {
			eventually(t, "the accept", func() bool { return nodeBudget(p.server, "handshakes").Used > 0 })
			defer conn.Close()
			return conn.SetLinger(0)
		},
		"hangs up":            say(""),
		"sends half a header": say("\x16\x03"),
		"speaks HTTP":         say(httpRequest),
	} {
		eventually(t, "an empty lobby", func() bool { return nodeBudget(p.server, "handshakes").Used == 0 })
		before := handshakeFailures(p.server)
		conn, err := net.Dial("tcp", p.out.address)
		must(t, err)
		_ = stray(conn.(*net.TCPConn)) // The node may have hung up already.
		eventually(t, "a client that "+name+" to be counted", func() bool { return handshakeFailures(p.server) == before+1 })
		_, _ = io.Copy(io.Discard, conn) // It ends when the node has dropped the connection.
		conn.Close()
	}
	l.settle(t, f.stop(t))
	if recorded(p.server, "not a Wasmlane node") != 1 || len(p.server.Endpoints()) != 1 || laneOf(p.in, "tcp").Failures != 0 {
		t.Errorf("%+v", p.server.Snapshot())
	}
}

func TestSilentClientIsDroppedInTime(t *testing.T) {
	t.Parallel()
	inVirtualTime(t, func(t *testing.T) {
		board := newSwitchboard()
		p := board.join(t, Config{}, Config{}, linkA)
		conn, err := board.Dial(soon(t), linkA)
		must(t, err)
		defer conn.Close()
		began := time.Now()
		_, err = io.Copy(io.Discard, conn)
		must(t, err)
		eventually(t, "the count", func() bool { return recorded(p.server, "timeout") == 1 })
		if took := time.Since(began); took > handshakeTimeout+time.Second || nodeBudget(p.server, "handshakes").Used != 0 {
			t.Errorf("after %v: %+v", took, p.server.Snapshot().Budgets)
		}
		wantTraffic(t, p.out, p.server)
	})
}

// startImpostor answers each connection on loopback as a test says, and counts them.
func startImpostor(t *testing.T, answer func(net.Conn)) (address string, connections *atomic.Int64) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	connections = new(atomic.Int64)
	var running sync.WaitGroup
	t.Cleanup(func() {
		l.Close()
		running.Wait()
	})
	running.Go(func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			connections.Add(1)
			answer(conn)
			conn.Close()
		}
	})
	return l.Addr().String(), connections
}

func TestAnotherWireVersionIsRefusedByName(t *testing.T) {
	t.Parallel()
	n, later := openNode(t, Config{}), handshake.Terms{Version: wire.Version + 1}
	both := fmt.Sprintf("this node speaks version %d and the peer version %d", wire.Version, later.Version)

	address, connections := startImpostor(t, func(conn net.Conn) {
		secure := tls.Server(conn, n.tls)
		if handshake.Read(secure, new(handshake.Hello)) == nil {
			_ = handshake.Write(secure, &handshake.Welcome{Terms: later, Refusal: handshake.WrongVersion}) // Dial tells.
		}
	})
	_, err := n.Dial(soon(t), address)
	if wantError(t, err, both, ErrVersion, ErrNotSent); connections.Load() != 1 {
		t.Errorf("%d attempts", connections.Load())
	}

	conn, err := tls.Dial("tcp", listen(t, n), n.tls)
	must(t, err)
	defer conn.Close()
	var welcome handshake.Welcome
	must(t, handshake.Write(conn, &handshake.Hello{Terms: later, Kind: "tcp"}))
	must(t, handshake.Read(conn, &welcome))
	if welcome.Refusal != handshake.WrongVersion || welcome.Version != wire.Version || len(n.Endpoints()) != 0 {
		t.Errorf("%+v", welcome)
	}
	eventually(t, "the listener's record", func() bool { return recorded(n, both) == 2 })
}

func TestDiallingAWebServerSaysSo(t *testing.T) {
	t.Parallel()
	address, connections := startImpostor(t, func(conn net.Conn) {
		fmt.Fprint(conn, "HTTP/1.1 400 Bad Request\r\n\r\n")
		_, _ = io.Copy(io.Discard, conn) // until the node hangs up
	})
	_, err := openNode(t, Config{}).Dial(soon(t), address)
	if wantError(t, err, "not a Wasmlane node", ErrProtocol); connections.Load() != 1 {
		t.Errorf("%d attempts", connections.Load())
	}
}
