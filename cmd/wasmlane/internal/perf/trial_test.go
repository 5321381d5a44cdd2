package perf

import (
	"cmp"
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
	// A relayed connection would be encrypted by default, and some tests alter one.
	node, err := core.Open(core.Config{Key: testKey, Lanes: lanes, Encryption: core.EncryptNever})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { node.Close() })
	return node
}

func TestScriptGivesEachLineItsOwnSettings(t *testing.T) {
	var got []string
	follow := func(script string) error {
		return defaultOptions().follow(t.Context(), strings.NewReader(script), func(o options) error {
			got = append(got, fmt.Sprint(o.Test, o.sizes, o.Window, o.quota.messages))
			return nil
		})
	}
	err := follow("TAG_BW --size 1k --window 4 --iters 9\r\n\n# a note\n am_bw --size 8 # another")
	if want := "[tag_bw[1024] 4 9 am_bw[8] 32 0]"; err != nil || fmt.Sprint(got) != want {
		t.Errorf("got %v, %v; want %s", got, err, want)
	}
	for line, cause := range map[string]string{
		"allreduce": "unknown test", "am_bw --lane tcp": "unknown flag", "am_lat --window 2": "does not apply",
		"am_bw --iters 1 --duration 1s": "none of the others", "am_bw --duration 0s": "more than 0",
	} {
		if err := follow("\n" + line); err == nil || !strings.HasPrefix(err.Error(), "line 2: ") || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: got %v; want %q on line 2", line, err, cause)
		}
	}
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
	return trial{node: node, ep: ep, options: options{spec: spec{Test: "am_bw", Size: 8, Senders: 1, Batch: 1, Window: 32}}}
}

func iterationCases() []spec {
	cases := []spec{
		{Test: "am_bw", Size: 8, Batch: 32},
		{Test: "am_bw", Size: 1000, Senders: 3, Batch: 7, Verify: true},
		{Test: "am_bw", Size: 100_000, Batch: 4, Verify: true},
		{Test: "am_bw", Size: 8, Senders: 200},
	}
	for _, t := range tests {
		for _, c := range []spec{
			{Size: 0},
			{Size: 0, Verify: true},
			{Size: 8, Window: 32},
			{Size: 13, Senders: 8, Window: 3, Verify: true},
			{Size: 100_000},
			{Size: 100_000, Senders: 3, Window: 4, Verify: true},
		} {
			c.Test, c.Size = t.name, cmp.Or(t.onlySize, c.Size)
			if t.needsBytes {
				c.Size = max(c.Size, 1)
			}
			cases = append(cases, c)
		}
	}
	return cases
}

func TestIterationsCountMessages(t *testing.T) {
	_, addr := startServer(t)
	for _, lane := range []string{"shm", "tcp"} {
		base := dial(t, addr, lane)
		for _, c := range iterationCases() {
			t.Run(fmt.Sprintf("%s %+v", lane, c), func(t *testing.T) {
				tr := base
				tr.spec, tr.quota = c, quota{messages: 101}
				tr.Senders, tr.Batch, tr.Window = max(c.Senders, 1), max(c.Batch, 1), max(c.Window, 1)
				got, err := tr.measure(t.Context())
				if err != nil || got.Errors != 0 || got.Lane != lane || got.P50 <= 0 || got.P99 < got.P50 || got.Messages <= 0 {
					t.Fatalf("got %+v, %v", got, err)
				}
				tally, err := tr.tally(t.Context())
				if err != nil || tally.Received != 10+101 {
					t.Errorf("%d were confirmed, %v; want a warm-up of 10 and then 101", tally.Received, err)
				}
			})
		}
	}
}

func TestServerKeepsClientsApartAndForgetsThem(t *testing.T) {
	s, addr := startServer(t)
	for range 2 {
		var clients sync.WaitGroup
		for _, name := range []string{"am_lat", "am_bw", "am_bw", "tag_bw", "tag_bw", "put_bw", "stream_bw"} {
			tr := dial(t, addr, "tcp")
			tr.Test, tr.Verify, tr.quota = name, true, quota{duration: 200 * time.Millisecond}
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
			if seats == 0 && ids <= 7 {
				break
			} else if time.Now().After(deadline) {
				t.Fatalf("%d seats are still taken, and 7 clients at a time have used %d ids", seats, ids)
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
		{Test: "nonsense", Senders: 1}:                                      "unknown test",
		{Test: "am_bw", Senders: 1 << 30, Batch: 1, Window: 1}:              "out of range",
		{Test: "am_bw", Senders: 1, Batch: 1, Window: 1, Size: -1}:          "out of range",
		{Test: "tag_bw", Senders: 1, Batch: 1}:                              "out of range",
		{Test: "put_bw", Senders: 1000, Batch: 1, Window: 1, Size: 1 << 30}: "buffers",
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
	tr := spec{Size: 1 << 20, Cold: true, Senders: 64, Batch: 1, Window: 2}
	src, buffers := tr.newSource(0), map[*byte]bool{}
	for range 100 {
		buffers[&src.next()[0]] = true
	}
	if got := len(buffers) * tr.Size * tr.Senders; got != 512<<20 {
		t.Errorf("the senders rotate through %d bytes", got)
	}
}
