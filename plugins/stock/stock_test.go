package stock_test

import (
	"reflect"
	"strings"
	"testing"

	"github.com/wasmlane/wasmlane/plugins"
	"github.com/wasmlane/wasmlane/plugins/stock"
	"github.com/wasmlane/wasmlane/plugins/stock/adaptive"
	"github.com/wasmlane/wasmlane/plugins/stock/bandwidth"
	"github.com/wasmlane/wasmlane/plugins/stock/breaker"
	"github.com/wasmlane/wasmlane/plugins/stock/builtin"
	"github.com/wasmlane/wasmlane/plugins/stock/latency"
	"github.com/wasmlane/wasmlane/plugins/stock/pinned"
	"github.com/wasmlane/wasmlane/plugins/stock/prefershm"
	"github.com/wasmlane/wasmlane/plugins/stock/prefertcp"
	"github.com/wasmlane/wasmlane/sdk"
	"github.com/wasmlane/wasmlane/sdk/sdktest"
	"github.com/wasmlane/wasmlane/sdk/situation"
)

var sources = map[string]func() sdk.Policy{
	stock.Default: builtin.Policy, stock.PreferSHM: prefershm.Policy, stock.PreferTCP: prefertcp.Policy,
	stock.LowestLatency: latency.Policy, stock.HighestBandwidth: bandwidth.Policy, stock.Adaptive: adaptive.Policy,
	stock.Pinned: pinned.Policy, stock.RetryBreaker: breaker.Policy,
}

func TestWasmAnswersLikeItsSource(t *testing.T) {
	h := plugins.NewHost(plugins.Options{Report: func(err error) { t.Error(err) }})
	defer h.Close()
	for _, name := range stock.Names() {
		wasm, err := stock.Wasm(" " + strings.ToUpper(name) + "\n")
		if err != nil {
			t.Fatal(err)
		}
		if err := h.Load(t.Context(), wasm, name); err != nil {
			t.Fatal(err)
		}
		source := sources[name]()
		if info := h.Info(); info.Name != name || !reflect.DeepEqual(info.Hooks, source.Manifest().HookNames()) {
			t.Errorf("%s: %+v", name, info)
		}
		for _, s := range situation.Endpoints() {
			if got, by := h.Select(s.Input); source.Select != nil && (by != name || !reflect.DeepEqual(got, source.Select(s.Input))) {
				t.Errorf("%s, %s: %+v by %s", name, s.Name, got, by)
			}
		}
		if source.Retry == nil {
			continue
		}
		for _, s := range situation.Failures() {
			got, want := h.Retry(0, s.Input), source.Retry(s.Input)
			jittered := name == stock.RetryBreaker && got.Action == want.Action && got.After <= 2*want.After && want.After <= 2*got.After
			if got != want && !jittered {
				t.Errorf("%s, %s: %+v, want %+v", name, s.Name, got, want)
			}
		}
	}
}

func TestBadParametersAreNamed(t *testing.T) {
	for name, bad := range map[string][]string{
		stock.LowestLatency:    {"marign=1ms", "margin=1", "hold=-1s", "isolate=maybe"},
		stock.HighestBandwidth: {"rate=1", "min-rate=fast"},
		stock.Adaptive:         {"fatcor=2", "factor=1", "ticks=0", "margin=x", "rest=0s", "max-rest=1s"},
		stock.Pinned:           {"backup=tcp", "pin.backup="},
		stock.RetryBreaker:     {"cooldown=1s", "first=0s", "limit=1ms", "limit=25h", "failures=0", "window=0s", "patience=x"},
	} {
		for _, param := range bad {
			key, value, _ := strings.Cut(param, "=")
			if why := sdktest.New(t, sources[name]()).Refusal(sdk.Start{Params: sdk.Params{key: value}}); !strings.Contains(why, key) {
				t.Errorf("%s with %s: %s", name, param, why)
			}
		}
	}
}

func TestUnknownName(t *testing.T) {
	if _, err := stock.Wasm("../fastest"); err == nil || !strings.Contains(err.Error(), "default, prefer-shm, prefer-tcp") {
		t.Errorf("got %v", err)
	}
}
