package plugins_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/wasmlane/wasmlane/plugins/stock"
	"github.com/wasmlane/wasmlane/sdk"
	"github.com/wasmlane/wasmlane/sdk/situation"
)

func TestInfoFollowsThePolicy(t *testing.T) {
	h := newHost(t)
	h.wantSelect(both(), "shm", "built-in")
	if info := h.Info(); info.Name != "built-in" || info.Source != "built-in" || info.Hash != "" || len(info.Hooks) != 3 || info.Calls != 1 {
		t.Errorf("at first: %+v", info)
	}

	wasm, before := stockWasm(t, stock.PreferTCP), time.Now()
	h.load(wasm)
	h.wantSelect(both(), "tcp/lo", stock.PreferTCP)
	info := h.Info()
	if info.Name != stock.PreferTCP || info.Source != "test" || info.Hash != fmt.Sprintf("%x", sha256.Sum256(wasm)) ||
		!slices.Equal(info.Hooks, []string{"select"}) || info.Loaded.Before(before) || info.Swaps != 1 || info.Calls != 1 || info.Failures != 0 {
		t.Errorf("after Load: %+v", info)
	}

	h.load(rawGuest{}.wasm())
	if info := h.Info(); info.Name != "policy-"+info.Hash[:8] || info.Swaps != 2 || info.Calls != 0 {
		t.Errorf("without a name: %+v", info)
	}
}

func TestBuiltInAnswersTheOtherHooks(t *testing.T) {
	h := newHost(t)
	failure := situation.Failure(sdk.TargetLane, sdk.Temporary, 1)
	h.load(stockWasm(t, stock.PreferTCP))
	plan := h.wantSelect(both(), "tcp/lo", stock.PreferTCP)
	if kept, _, changed := h.Reconfigure(situation.Tick(both(), plan)); changed || !reflect.DeepEqual(kept, plan) {
		t.Errorf("the plugin's plan became %+v", kept)
	}
	if got := h.Retry(0, failure); got.Action != sdk.Retry {
		t.Errorf("retry: %+v", got)
	}

	h.load(rawGuest{}.wasm())
	h.wantSelect(both(), "shm", "built-in")
	if got := h.Retry(0, failure); got.Action != sdk.GiveUp {
		t.Errorf("retry: %+v", got)
	}
	h.wantNoReports()
}

func TestRefusals(t *testing.T) {
	good := rawGuest{name: "good"}.wasm()
	h := newHost(t)
	h.load(good)
	const wasi = "wasi_snapshot_preview1"
	for name, c := range map[string]struct {
		wasm         []byte
		reason, cure string
	}{
		"empty":           {nil, "empty", "write it again"},
		"text":            {[]byte("package main\n"), "not a WebAssembly module", "GOOS=wasip1"},
		"half written":    {stockWasm(t, stock.Default)[:1<<20], "cut short", "write it again"},
		"too large":       {make([]byte, 16<<20+1), "limit is 16 MiB", "strip it"},
		"wild count":      {[]byte("\x00asm\x01\x00\x00\x00\x02\x05\xff\xff\xff\xff\x0f"), "damaged", "write it again"},
		"bad code":        {rawGuest{hook: []byte{0xff}}.wasm(), "does not compile", "docs/abi.md"},
		"no exports":      {[]byte("\x00asm\x01\x00\x00\x00\x01\x01\x00"), "wasmlane_abi_version", "sdk.Register"},
		"no memory":       {rawGuest{hidesMemory: true}.wasm(), "does not export its memory", `as "memory"`},
		"command":         {rawGuest{startAs: "_start"}.wasm(), "built as a command", "-buildmode=c-shared"},
		"other ABI":       {rawGuest{version: 2, wrongCall: true}.wasm(), "ABI version 2", "rebuild"},
		"wrong signature": {rawGuest{wrongCall: true}.wasm(), "wasmlane_call must take 2", "docs/abi.md"},
		"foreign import":  {rawGuest{imports: []string{"gojs", "debug"}}.wasm(), `"debug" from "gojs"`, "GOOS=wasip1"},
		"unknown import":  {rawGuest{imports: []string{wasi, "fork\n"}}.wasm(), `"fork\n"`, "offers only"},
		"no hooks":        {rawGuest{noHooks: true}.wasm(), "fills no hook", "from init"},
		"hostile name":    {rawGuest{name: "a\x1b[2J"}.wasm(), "its name", "printable"},
		"large memory":    {rawGuest{pages: 1025}.wasm(), "over limit", "64 Mi"},
		"large table":     {rawGuest{table: 1 << 26}.wasm(), "table", "keep it within"},
		"start loops":     {rawGuest{start: opLoop}.wasm(), "out of time", "must finish"},
		"start forks":     {rawGuest{start: opFork}.wasm(), "over budget", "must finish"},
		"init forks":      {rawGuest{start: opFork, startAs: "_initialize"}.wasm(), "over budget", "must finish"},
		"init traps":      {rawGuest{start: opTrap, startAs: "_initialize"}.wasm(), "unreachable", "must finish"},
		"hook loops":      {rawGuest{hook: opLoop}.wasm(), "out of time", "retry hook must handle a dial"},
		"hook forks":      {rawGuest{hook: opFork}.wasm(), "over budget", "must handle"},
		"hook dives":      {rawGuest{hook: opDive}.wasm(), "nested more than 1000 deep", "must handle"},
		"wild answer":     {rawGuest{hook: opWild}.wasm(), "no record", "must handle"},
		"wild buffer":     {rawGuest{buffer: opWild}.wasm(), "wasmlane_buffer", "no room"},
	} {
		t.Run(name, func(t *testing.T) {
			wantError(t, h.Load(t.Context(), c.wasm, "p.wasm"), "p.wasm refused", c.reason, c.cure)
			decision := h.Retry(0, situation.Failure(sdk.TargetLane, sdk.Temporary, 1))
			if info := h.Info(); info.Name != "good" || info.Swaps != 1 || decision.Action != sdk.GiveUp {
				t.Errorf("the old policy did not stay: %+v, %+v", info, decision)
			}
		})
	}
	for n := range good {
		if h.Load(t.Context(), good[:n], "p.wasm") == nil {
			t.Errorf("accepted the first %d of %d bytes", n, len(good))
		}
	}
}

func TestLoadDoesNotKeepTheBytes(t *testing.T) {
	h := newHost(t)
	wasm := rawGuest{name: "good"}.wasm()
	scratch := bytes.Clone(wasm)
	h.load(scratch)
	clear(scratch)
	h.load(wasm)
	if got := h.Retry(0, situation.Failure(sdk.TargetLane, sdk.Temporary, 1)); got.Action != sdk.GiveUp {
		t.Errorf("retry: %+v", got)
	}
}

func TestCancelledLoadChangesNothing(t *testing.T) {
	h := newHost(t)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for range 20 {
		if err := h.Load(ctx, rawGuest{}.wasm(), "test"); !errors.Is(err, context.Canceled) || h.Info().Swaps != 0 {
			t.Fatalf("%v, %+v", err, h.Info())
		}
	}
}

func TestCloseEndsACompilation(t *testing.T) {
	h := newHost(t)
	h.load(rawGuest{}.wasm())
	novel := padded(stockWasm(t, stock.Default), time.Now().String())
	result := make(chan error)
	go func() { result <- h.Load(context.Background(), novel, "test") }()
	time.Sleep(100 * time.Millisecond)
	h.Close()
	for _, err := range []error{<-result, h.Load(t.Context(), rawGuest{}.wasm(), "test")} {
		if !errors.Is(err, net.ErrClosed) {
			t.Errorf("Load: %v", err)
		}
	}
	h.wantSelect(both(), "shm", "built-in")
}

func TestDiskCache(t *testing.T) {
	for _, name := range []string{"XDG_CACHE_HOME", "HOME", "LocalAppData"} {
		t.Setenv(name, t.TempDir())
	}
	base, err := os.UserCacheDir()
	must(t, err)
	root := filepath.Join(base, "wasmlane", "compiled")
	cached := func() []string {
		files, err := filepath.Glob(filepath.Join(root, "*", "*", "*"))
		must(t, err)
		return files
	}
	large := padded(rawGuest{}.wasm(), "")
	newHost(t).load(large)
	if len(cached()) != 1 {
		t.Fatalf("cached %q", cached())
	}

	must(t, os.WriteFile(cached()[0], []byte("damaged"), 0o600))
	newHost(t).load(large)
	if len(cached()) != 0 {
		t.Errorf("the damaged entry stayed: %q", cached())
	}

	h := newHost(t)
	for i := range 40 {
		h.load(padded(rawGuest{}.wasm(), fmt.Sprint(i)))
	}
	if n := len(cached()); n != 32 {
		t.Errorf("%d entries, want 32", n)
	}

	if os.PathSeparator == '/' {
		must(t, os.RemoveAll(root))
		must(t, os.Chmod(filepath.Dir(root), 0o777))
		newHost(t).load(large)
		if len(cached()) != 0 {
			t.Errorf("used a directory that others can write: %q", cached())
		}
	}
}

func TestWhatIsLinked(t *testing.T) {
	for _, c := range []struct {
		pkg    string
		env    []string
		banned []string
	}{
		{".", nil, []string{"net/http", "testing", "github.com/wasmlane/wasmlane/plugins/stock"}},
		{"./stock/builtin/wasm", []string{"GOOS=wasip1", "GOARCH=wasm"}, []string{"fmt", "reflect", "os"}},
	} {
		cmd := exec.Command("go", "list", "-deps", c.pkg)
		cmd.Env = append(os.Environ(), c.env...)
		out, err := cmd.Output()
		must(t, err)
		for dep := range strings.FieldsSeq(string(out)) {
			if slices.Contains(c.banned, dep) {
				t.Errorf("%s links %s", c.pkg, dep)
			}
		}
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
