package stock_test

import (
	"reflect"
	"strings"
	"testing"

	"github.com/wasmlane/wasmlane/plugins"
	"github.com/wasmlane/wasmlane/plugins/stock"
	"github.com/wasmlane/wasmlane/plugins/stock/builtin"
	"github.com/wasmlane/wasmlane/plugins/stock/prefershm"
	"github.com/wasmlane/wasmlane/plugins/stock/prefertcp"
	"github.com/wasmlane/wasmlane/sdk"
	"github.com/wasmlane/wasmlane/sdk/situation"
)

func TestWasmAnswersLikeItsSource(t *testing.T) {
	sources := map[string]sdk.Policy{stock.Default: builtin.Policy(), stock.PreferSHM: prefershm.Policy(), stock.PreferTCP: prefertcp.Policy()}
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
		source := sources[name]
		for _, s := range situation.Endpoints() {
			if got, by := h.Select(s.Input); by != name || !reflect.DeepEqual(got, source.Select(s.Input)) {
				t.Errorf("%s, %s: %+v by %s", name, s.Name, got, by)
			}
		}
		for _, s := range situation.Failures() {
			if got := h.Retry(s.Input); got != builtin.Policy().Retry(s.Input) {
				t.Errorf("%s, %s: %+v", name, s.Name, got)
			}
		}
	}
}

func TestUnknownName(t *testing.T) {
	if _, err := stock.Wasm("../fastest"); err == nil || !strings.Contains(err.Error(), "default, prefer-shm, prefer-tcp") {
		t.Errorf("got %v", err)
	}
}
