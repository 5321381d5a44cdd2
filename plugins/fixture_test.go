package plugins_test

import (
	"bytes"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"github.com/wasmlane/wasmlane/plugins"
	"github.com/wasmlane/wasmlane/plugins/stock"
	"github.com/wasmlane/wasmlane/sdk"
	"github.com/wasmlane/wasmlane/sdk/situation"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A testHost keeps what its Host reports and logs.
type testHost struct {
	*plugins.Host
	t   testing.TB
	log bytes.Buffer

	mu      sync.Mutex
	reports []error
}

func newHost(t testing.TB) *testHost {
	h := &testHost{t: t}
	h.Host = plugins.NewHost(plugins.Options{
		Logger: slog.New(slog.NewTextHandler(&h.log, nil)),
		Report: func(err error) {
			h.mu.Lock()
			defer h.mu.Unlock()
			h.reports = append(h.reports, err)
		},
	})
	t.Cleanup(func() { h.Close() })
	return h
}

func (h *testHost) load(wasm []byte) {
	h.t.Helper()
	if err := h.Load(h.t.Context(), wasm, "test"); err != nil {
		h.t.Fatal(err)
	}
}

func (h *testHost) takeReports() []error {
	h.mu.Lock()
	defer h.mu.Unlock()
	reports := h.reports
	h.reports = nil
	return reports
}

func (h *testHost) wantNoReports() {
	h.t.Helper()
	if err := errors.Join(h.takeReports()...); err != nil {
		h.t.Fatalf("reported: %v", err)
	}
}

func (h *testHost) wantSelect(in sdk.SelectInput, ordered, by string) sdk.Plan {
	h.t.Helper()
	plan, gotBy := h.Select(in)
	if plan.Ordered != ordered || gotBy != by {
		h.t.Fatalf("%s chose %q, want %s to choose %q; reports: %v", gotBy, plan.Ordered, by, ordered, h.takeReports())
	}
	return plan
}

// wantError requires one line, free of control characters, that holds all of words.
func wantError(t testing.TB, err error, words ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error, want %q", words)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("error %q lacks %q", err, word)
		}
	}
	if strings.ContainsAny(err.Error(), "\n\x1b") {
		t.Errorf("error %q is not one plain line", err)
	}
}

func stockWasm(t testing.TB, name string) []byte {
	t.Helper()
	wasm, err := stock.Wasm(name)
	if err != nil {
		t.Fatal(err)
	}
	return wasm
}

func both() sdk.SelectInput { return situation.Local(situation.TCP("lo"), situation.SHM()) }
