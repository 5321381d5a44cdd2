package core

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"log/slog"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/wasmlane/wasmlane/internal/clock"
	"github.com/wasmlane/wasmlane/internal/logtest"
	"github.com/wasmlane/wasmlane/plugins/plugintest"
	"github.com/wasmlane/wasmlane/plugins/stock"
	"github.com/wasmlane/wasmlane/sdk"
)

// Tests are parallel, but for those that set variables or measure the whole process.
func TestMain(m *testing.M) {
	if role := os.Getenv(roleVariable); role != "" {
		playRole(role)
		return
	}
	// Property tests are repeatable, unless the command line says otherwise.
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	goleak.VerifyTestMain(m)
}

// patience is the deadline for anything that should happen promptly.
const patience = 60 * time.Second

var testKey = bytes.Repeat([]byte{7}, KeySize)

// tb is what the helpers need of a test, so that rapid can use them too.
type tb interface {
	Helper()
	Fatalf(format string, args ...any)
	Errorf(format string, args ...any)
	Cleanup(func())
}

func must(t tb, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// wantError checks that err contains text and matches every target.
func wantError(t tb, err error, text string, targets ...error) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %v, want an error that says %q", err, text)
	}
	for _, target := range targets {
		if !errors.Is(err, target) {
			t.Fatalf("got %v, want it to match %q", err, target)
		}
	}
}

func soon(t tb) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	t.Cleanup(cancel)
	return ctx
}

func within(t tb, d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), d)
	t.Cleanup(cancel)
	return ctx
}

// expiringWhen returns a context whose deadline passes once something has happened, however long that takes.
func expiringWhen(t tb, happened func() bool) context.Context {
	ctx, expire := context.WithCancelCause(soon(t))
	go func() {
		for !happened() && clock.Sleep(ctx, time.Millisecond) {
		}
		expire(context.DeadlineExceeded)
	}()
	return expiring{ctx}
}

type expiring struct{ context.Context }

func (e expiring) Err() error { return context.Cause(e.Context) }

func eventually(t tb, what string, happened func() bool) {
	t.Helper()
	for deadline, pause := time.Now().Add(patience), 20*time.Microsecond; !happened(); pause = min(2*pause, 5*time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting for %s", what)
		}
		time.Sleep(pause)
	}
}

func receive[T any](t tb, from <-chan T) T {
	t.Helper()
	select {
	case value := <-from:
		return value
	case <-time.After(patience):
		t.Fatalf("timed out on a channel")
		panic("unreachable")
	}
}

func openNode(t tb, config Config) *Node {
	t.Helper()
	if config.Key == nil && config.TLS == nil {
		config.Key = testKey
	}
	if config.Logger == nil {
		config.Logger = slog.New(slog.DiscardHandler)
	}
	n, err := Open(config)
	must(t, err)
	t.Cleanup(func() { n.Close() })
	return n
}

func listen(t tb, n *Node) string {
	t.Helper()
	address, err := n.Listen("127.0.0.1:0")
	must(t, err)
	return address
}

func dial(t tb, n *Node, address string) *Endpoint {
	t.Helper()
	e, err := n.Dial(soon(t), address)
	must(t, err)
	return e
}

// A pair is two nodes in this process, and both sides of an endpoint between them.
type pair struct {
	client, server *Node
	out, in        *Endpoint
}

// eachLane runs a test on a pair for every kind of lane.
func eachLane(t *testing.T, test func(t *testing.T, p pair)) {
	for _, name := range []string{"shm", "tcp", "encrypted"} {
		t.Run(name, func(t *testing.T) { test(t, pairOn(t, name)) })
	}
}

var laneConfigs = map[string]Config{
	"shm":       {Lanes: []string{"shm"}},
	"tcp":       {Lanes: []string{"tcp"}},
	"encrypted": {Lanes: []string{"tcp"}, Encryption: EncryptAlways},
}

func pairOn(t tb, lane string) pair { return connect(t, laneConfigs[lane], Config{}) }

func connect(t tb, client, server Config) pair {
	t.Helper()
	client.Name, server.Name = "client", "server"
	p := pair{server: openNode(t, server), client: openNode(t, client)}
	p.out = dial(t, p.client, listen(t, p.server))
	p.in = p.server.Endpoints()[0]
	receive(t, p.in.planned)
	return p
}

func laneOf(e *Endpoint, kind string) LaneSnapshot {
	lanes := e.Snapshot().Lanes
	if i := slices.IndexFunc(lanes, func(l LaneSnapshot) bool { return l.Kind == kind }); i >= 0 {
		return lanes[i]
	}
	return LaneSnapshot{}
}

func awaitOrdered(t tb, e *Endpoint, lane string) {
	t.Helper()
	eventually(t, "the plan to use "+lane, func() bool { return e.Snapshot().Plan.Ordered == lane })
}

// steer gives an endpoint a plan as a policy would, without the cost of wasm.
func steer(e *Endpoint, choose func(lanes []sdk.Lane) sdk.Plan) {
	e.planning.Lock()
	defer e.planning.Unlock()
	if lanes := e.selectInput().Lanes; len(lanes) > 0 {
		e.applyLocked(choose(lanes), "test", lanes)
	}
}

func steerTo(e *Endpoint, kind string) {
	steer(e, func(lanes []sdk.Lane) sdk.Plan { return sdk.Prefer(kind, lanes) })
}

var errCut = errors.New("cut by the test")

// cut breaks an endpoint's ordered lane at this side, and reports whether there was one.
func cut(e *Endpoint) bool {
	ordered := e.session.Stats().Ordered
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, p := range e.paths {
		if p.name == ordered && p.lane != nil {
			p.lane.Fail(errCut)
			return true
		}
	}
	return false
}

func stockWasm(t tb, name string) []byte {
	t.Helper()
	wasm, err := stock.Wasm(name)
	must(t, err)
	return wasm
}

var builtWasm = struct {
	sync.Mutex
	byName map[string][]byte
}{byName: map[string][]byte{}}

// testWasm returns a policy from testdata, which it builds once.
func testWasm(t *testing.T, name string) []byte {
	t.Helper()
	builtWasm.Lock()
	defer builtWasm.Unlock()
	if builtWasm.byName[name] == nil {
		builtWasm.byName[name] = plugintest.Build(t, "testdata/"+name)
	}
	return builtWasm.byName[name]
}

// noise is the source of test payloads, so that a receiver can check every byte cheaply.
var noise = sync.OnceValue(func() []byte {
	data := make([]byte, 20<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
})

func payload(seed uint64, size int) []byte { return noise()[seed*131%65536:][:size:size] }

// A logBook collects what a node logs.
type logBook struct{ logtest.Buffer }

func (b *logBook) logger() *slog.Logger { return slog.New(slog.NewTextHandler(b, nil)) }

func (b *logBook) count(text string) int { return strings.Count(b.String(), text) }

func recorded(n *Node, text string) (count uint64) {
	for _, r := range n.Snapshot().Errors {
		if strings.Contains(r.Text, text) {
			count += r.Count
		}
	}
	return count
}
