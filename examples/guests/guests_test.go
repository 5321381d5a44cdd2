//go:build guests

// Package guests holds policies in other languages, and runs them in the real host.
package guests

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/wasmlane/wasmlane/plugins"
	"github.com/wasmlane/wasmlane/sdk"
	"github.com/wasmlane/wasmlane/sdk/situation"
)

// build runs a compiler, and returns its module and a host for it.
func build(t *testing.T, compiler, arguments string) ([]byte, *plugins.Host) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "policy.wasm")
	if output, err := exec.Command(compiler, append(strings.Fields(arguments), "-o", file)...).CombinedOutput(); err != nil {
		t.Fatalf("%v; `make test-guests` needs clang and lld, and installs Rust\n%s", err, output)
	}
	wasm, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	host := plugins.NewHost(plugins.Options{Report: func(err error) { t.Error(err) }})
	t.Cleanup(func() { host.Close() })
	return wasm, host
}

func TestC(t *testing.T) {
	wasm, host := build(t, "clang", "--target=wasm32 -O2 -mbulk-memory -nostdlib -Wl,--no-entry -Wall -Werror c/nearest.c")
	if err := host.Load(t.Context(), wasm, "nearest.c"); err != nil {
		t.Fatal(err)
	}

	near := situation.TCP("eth1")
	near.Latency /= 2
	for want, in := range map[string]sdk.SelectInput{
		"shm":      situation.Local(situation.TCP("lo"), situation.SHM()),
		"tcp/eth1": situation.Remote(situation.TCP("eth0"), near, situation.TCP("eth2")),
	} {
		if plan, by := host.Select(in); plan.Ordered != want || plan.Reason != "the lowest latency" || by != "nearest" {
			t.Errorf("%s chose %+v, want %s", by, plan, want)
		}
	}
	if got := host.Info().Counters; got["plans"] != 2 {
		t.Errorf("counted %v, want 2 plans", got)
	}
}

func TestRust(t *testing.T) {
	wasm, host := build(t, cmp.Or(os.Getenv("RUSTC"), "rustc"),
		"--edition 2024 --target wasm32-unknown-unknown --crate-type cdylib -O -C strip=symbols -D warnings rust/prefer.rs")
	load := func(params sdk.Params) error {
		return host.Load(t.Context(), wasm, "prefer.rs", plugins.WithParams(params))
	}

	// The reason's number shows that state crosses each swap.
	for _, c := range []struct {
		params          sdk.Params
		ordered, reason string
	}{
		{nil, "tcp/lo", "plan 1"},
		{sdk.Params{"kind": "shm"}, "shm", "plan 2"},
	} {
		if err := load(c.params); err != nil {
			t.Fatal(err)
		}
		plan, by := host.Select(situation.Local(situation.TCP("lo"), situation.SHM()))
		if plan.Ordered != c.ordered || plan.Reason != c.reason || by != "prefer-kind" {
			t.Errorf("with %v, %s chose %+v", c.params, by, plan)
		}
	}
	want := sdk.RetryDecision{Action: sdk.Retry, After: 512 * time.Millisecond}
	if got := host.Retry(0, situation.Failure(sdk.TargetLane, sdk.Temporary, 9)); got != want {
		t.Errorf("decided %+v, want %+v", got, want)
	}
	if err := load(sdk.Params{"kind": "pigeon"}); err == nil || !strings.Contains(err.Error(), "shm or tcp") {
		t.Errorf("a bad parameter gave %v", err)
	}
}
