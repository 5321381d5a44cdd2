package perf

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/child"
	"github.com/wasmlane/wasmlane/core"
)

// These tests run both halves in one process, where the race detector sees them.

var testKey = child.NewKey()

func openNode(t *testing.T, lanes ...string) *core.Node {
	node, err := core.Open(core.Config{Key: testKey, Lanes: lanes})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { node.Close() })
	return node
}

func listen(t *testing.T, node *core.Node) string {
	addr, err := node.Listen("127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	return addr
}

func startServer(t *testing.T) (*server, string) {
	s := serve(openNode(t))
	return s, listen(t, s.node)
}

func dial(t *testing.T, addr, lane string) trial {
	node := openNode(t, lane)
	ep, err := connect(t.Context(), node, addr)
	if err != nil {
		t.Fatal(err)
	}
	return trial{node: node, ep: ep, size: 8, options: options{test: "am_bw", senders: 1, batch: 1, window: 32}}
}

func TestIterationsCountMessages(t *testing.T) {
	_, addr := startServer(t)
	for _, lane := range []string{"shm", "tcp"} {
		base := dial(t, addr, lane)
		for _, c := range []struct {
			test                         string
			size, senders, batch, window int
			verify                       bool
		}{
			{test: "am_lat", size: 8},
			{test: "am_lat", size: 0, verify: true},
			{test: "am_lat", size: 100_000, senders: 3, verify: true},
			{test: "am_bw", size: 0},
			{test: "am_bw", size: 8, batch: 32},
			{test: "am_bw", size: 13, senders: 8, verify: true},
			{test: "am_bw", size: 1000, senders: 3, batch: 7, verify: true},
			{test: "am_bw", size: 100_000, window: 4, verify: true},
			{test: "am_bw", size: 100_000, batch: 4, verify: true},
			{test: "am_bw", size: 8, senders: 200},
		} {
			t.Run(fmt.Sprintf("%s %+v", lane, c), func(t *testing.T) {
				tr := base
				tr.test, tr.size, tr.verify, tr.quota = c.test, c.size, c.verify, quota{messages: 101}
				tr.senders, tr.batch, tr.window = max(c.senders, 1), max(c.batch, 1), max(c.window, 1)
				got, err := tr.measure(t.Context())
				if err != nil || got.Errors != 0 || got.Lane != lane || got.P50 <= 0 || got.P99 < got.P50 || got.Messages <= 0 {
					t.Fatalf("got %+v, %v", got, err)
				}
				tally, err := confirm.Ask(t.Context(), tr.node, tr.ep, struct{}{})
				if err != nil || tally.Received != 10+101 {
					t.Errorf("the server counted %d, %v; want a warm-up of 10 and then 101", tally.Received, err)
				}
			})
		}
	}
}

func TestServerKeepsClientsApartAndForgetsThem(t *testing.T) {
	s, addr := startServer(t)
	for range 2 {
		var clients sync.WaitGroup
		for _, name := range []string{"am_lat", "am_bw", "am_bw"} {
			tr := dial(t, addr, "tcp")
			tr.test, tr.verify, tr.quota = name, true, quota{duration: 200 * time.Millisecond}
			clients.Go(func() {
				defer tr.node.Close()
				if got, err := tr.measure(t.Context()); err != nil || got.Errors != 0 {
					t.Errorf("got %+v, %v", got, err)
				}
			})
		}
		clients.Wait()
		for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(time.Millisecond) {
			s.mu.Lock()
			seats, ids := len(s.seats), len(s.vacant)
			s.mu.Unlock()
			if seats == 0 && ids <= 3 {
				break
			} else if time.Now().After(deadline) {
				t.Fatalf("%d seats are still taken, and 3 clients at a time have used %d ids", seats, ids)
			}
		}
	}
}

func TestServerRefusesBadRequests(t *testing.T) {
	_, addr := startServer(t)
	tr := dial(t, addr, "tcp")
	if _, err := confirm.Ask(t.Context(), tr.node, tr.ep, struct{}{}); err == nil {
		t.Error("a count was given before any test")
	}
	for asked, cause := range map[spec]string{
		{Test: "nonsense", Senders: 1}:        "unknown test",
		{Test: "am_bw", Senders: 1 << 30}:     "out of range",
		{Test: "am_bw", Senders: 1, Size: -1}: "out of range",
	} {
		if _, err := begin.Ask(t.Context(), tr.node, tr.ep, asked); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%+v: got %v, want an error about %q", asked, err, cause)
		}
	}
}

func TestPeerThatIsNoServer(t *testing.T) {
	tr := dial(t, listen(t, openNode(t)), "tcp")
	if _, err := tr.measure(t.Context()); !errors.Is(err, core.ErrUnknownHandler) || !strings.Contains(err.Error(), "perf serve") {
		t.Errorf("got %v", err)
	}
}

func TestColdSourcesCoverTheirShare(t *testing.T) {
	tr := trial{size: 1 << 20, options: options{cold: true, senders: 64, batch: 1, window: 2}}
	src, buffers := tr.newSource(0), map[*byte]bool{}
	for range 100 {
		buffers[&src.next().Payload[0]] = true
	}
	if got := len(buffers) * tr.size * tr.senders; got != 512<<20 {
		t.Errorf("the senders rotate through %d bytes", got)
	}
}
