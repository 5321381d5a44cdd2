package plugins_test

import (
	"bytes"
	"compress/gzip"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/wasmlane/wasmlane/plugins"
	"github.com/wasmlane/wasmlane/plugins/internal/testhost"
	"github.com/wasmlane/wasmlane/plugins/plugintest"
	"github.com/wasmlane/wasmlane/sdk"
	"github.com/wasmlane/wasmlane/sdk/abi"
	"github.com/wasmlane/wasmlane/sdk/caller"
	"github.com/wasmlane/wasmlane/sdk/sdktest"
)

// A ledgerHost runs testdata/ledger.
type ledgerHost struct {
	*testHost
	wasm []byte
}

func (h ledgerHost) tryParams(params sdk.Params) error {
	return h.Load(h.t.Context(), h.wasm, "test", plugins.WithParams(params))
}

func (h ledgerHost) loadParams(params sdk.Params) {
	h.t.Helper()
	if err := h.tryParams(params); err != nil {
		h.t.Fatal(err)
	}
}

func (h ledgerHost) wantReason(want string) {
	h.t.Helper()
	if got := h.wantSelect(both(), "shm", "ledger").Reason; got != want {
		h.t.Fatalf("the reason is %q, want %q", got, want)
	}
}

func (h ledgerHost) meet(peer string) {
	in := both()
	in.Peer.Name = peer
	h.Select(in)
}

func TestLifecycle(t *testing.T) {
	wasm := plugintest.Build(t, "testdata/ledger")
	for name, test := range map[string]func(*testing.T, ledgerHost){
		"state crosses a swap":        testStateCrossesASwap,
		"refusals change nothing":     testStartRefusals,
		"a new instance starts again": testNewInstanceStartsAgain,
		"output is bounded":           testOutputIsBounded,
		"too much state is dropped":   testTooMuchState,
		"the harness swaps alike":     testHarnessSwapsAlike,
	} {
		t.Run(name, func(t *testing.T) {
			h := ledgerHost{newHost(t), wasm}
			h.loadParams(sdk.Params{"tag": "a"})
			h.wantReason("a1")
			test(t, h)
		})
	}
}

func testStateCrossesASwap(t *testing.T, h ledgerHost) {
	h.loadParams(sdk.Params{" Tag": "b\n"})
	h.wantReason("b2")
	if info := h.Info(); !slices.Equal(info.Logs, []string{`follows "ledger"`}) || info.Counters["selects"] != 1 {
		t.Errorf("the new policy has the log %q and the counters %v", info.Logs, info.Counters)
	}
	h.wantNoReports()
}

func testStartRefusals(t *testing.T, h ledgerHost) {
	for words, params := range map[string]sdk.Params{
		"start hook says: it needs a tag": nil,
		"start hook failed: panic":        {"tag": "b", "flaw": "start"},
		"select hook must handle":         {"tag": "b", "flaw": "plan"},
		"bytes of state":                  {"tag": "b", "flaw": "state"},
		"the limits are":                  {"tag": strings.Repeat("b", sdk.MaxParamBytes)},
	} {
		wantError(t, h.tryParams(params), words)
	}
	h.wantReason("a2")
}

func testNewInstanceStartsAgain(t *testing.T, h ledgerHost) {
	h.meet("panic")
	if reports := h.takeReports(); len(reports) != 1 {
		t.Fatalf("reported %v, want the panic", reports)
	}
	h.wantReason("a1")
	if got := h.Info().Counters["selects"]; got != 2 {
		t.Errorf("counted %d selects, want one from each instance", got)
	}
}

func testOutputIsBounded(t *testing.T, h ledgerHost) {
	h.meet("flood")
	info := h.Info()
	var sum uint64
	for name, n := range info.Counters {
		if sum += n; strings.Contains(name, "\x1b") {
			t.Errorf("the counter %q is not plain text", name)
		}
	}
	if sum != 102 || len(info.Counters) != abi.MaxCounters+1 {
		t.Errorf("counted %d under %d names", sum, len(info.Counters))
	}
	if len(info.Logs) != 20 || info.Logs[19] != "line 102" {
		t.Errorf("kept the lines %q", info.Logs)
	}
	if logged := strings.Count(h.log.String(), `msg="policy output"`); logged != 20 {
		t.Errorf("logged %d lines, want 20", logged)
	}
}

func testTooMuchState(t *testing.T, h ledgerHost) {
	h.loadParams(sdk.Params{"tag": "b", "flaw": "late state"})
	for range 100 {
		h.meet("quiet")
	}
	h.loadParams(sdk.Params{"tag": "c"})
	h.wantReason("c1")
	if !strings.Contains(h.log.String(), "its state is lost") {
		t.Errorf("the log does not tell of the loss:\n%s", &h.log)
	}
}

func testHarnessSwapsAlike(t *testing.T, h ledgerHost) {
	host, err := testhost.Start(t.Context(), h.wasm)
	if err != nil {
		t.Fatal(err)
	}
	defer host.Close()
	t.Setenv(caller.TestHostEnv, host.Socket())
	policy := sdktest.New(t, sdk.Policy{Name: "ledger"}) // It has no hooks, so only the module can answer.
	policy.Start(sdk.Start{Params: sdk.Params{"tag": "a"}})
	policy.Select(both())
	policy.Swap(sdk.Params{"tag": "b"})
	h.loadParams(sdk.Params{"tag": "b"})
	h.wantReason(policy.Select(both()).Reason)
	if info := h.Info(); !slices.Equal(policy.Logs(), info.Logs) || !maps.Equal(policy.Counters(), info.Counters) {
		t.Errorf("the harness has %q and %v, and the host %+v", policy.Logs(), policy.Counters(), info)
	}
}

func TestBrokenCountersHookIsAskedOnce(t *testing.T) {
	trapAtCounters := []byte{0x20, 0, 0x41, byte(abi.Counters), 0x46, 0x04, 0x40, 0x00, 0x0b}
	manifest := func(hooks byte) []byte { return []byte{8, 0, 0, 0, hooks, 0, 0, 0} }
	h := newHost(t)
	h.load(bytes.Replace(rawGuest{hook: trapAtCounters}.wasm(), manifest(1<<abi.Retry), manifest(1<<abi.Retry|1<<abi.Counters), 1))
	for range 3 {
		if got := h.Retry(0, sdk.RetryInput{Target: sdk.TargetLane, Class: sdk.Temporary}); got.Action != sdk.GiveUp {
			t.Fatalf("the policy did not answer: %+v", got)
		}
		if logs := h.Info().Logs; len(logs) != 1 || !strings.Contains(logs[0], "counters hook failed") {
			t.Fatalf("logged %q", logs)
		}
	}
}

// The file is prefer-tcp as built by an SDK that knew no start, save or counters
// hook. Never rebuild it.
func TestModuleOfAnEarlierSDKLoads(t *testing.T) {
	file, err := os.Open("testdata/three-hooks.wasm.gz")
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	if err != nil {
		t.Fatal(err)
	}
	wasm, err := io.ReadAll(unzipped)
	if err != nil {
		t.Fatal(err)
	}
	h := newHost(t)
	for range 2 { // The second load asks the first for its state.
		h.load(wasm)
		h.wantSelect(both(), "tcp/lo", "prefer-tcp")
	}
	if info := h.Info(); len(info.Logs) > 0 || info.Failures > 0 {
		t.Errorf("it was asked a hook that it lacks: %+v", info)
	}
	wantError(t, h.Load(t.Context(), wasm, "test", plugins.WithParams(sdk.Params{"x": "1"})), "takes no parameters", `"x"`)
}
