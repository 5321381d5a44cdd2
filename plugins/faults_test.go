package plugins_test

import (
	"errors"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/wasmlane/wasmlane/plugins/internal/sandbox"
	"github.com/wasmlane/wasmlane/plugins/plugintest"
	"github.com/wasmlane/wasmlane/plugins/stock"
	"github.com/wasmlane/wasmlane/sdk"
	"github.com/wasmlane/wasmlane/sdk/situation"
)

// asking returns an endpoint that makes the unruly policy misbehave.
func asking(act string) sdk.SelectInput {
	in := both()
	in.Peer.Name = act
	return in
}

func TestUnrulyPolicy(t *testing.T) {
	unruly := plugintest.Build(t, "testdata/unruly")
	run := func(name string, test func(*testing.T, *testHost)) {
		t.Run(name, func(t *testing.T) {
			h := newHost(t)
			h.load(stockWasm(t, stock.PreferTCP))
			h.load(unruly)
			test(t, h)
		})
	}
	for _, c := range []struct {
		act, words string
		// next is the number of the instance's next select: 1 if it was made anew.
		next string
	}{
		{"loop", "over budget: out of time", "1"},
		{"sleep", "over budget", "1"},
		{"recurse", "over budget", "1"},
		{"eat", "over budget: more than 64 MiB", "1"},
		{"panic", "panic: boom", "1"},
		{"exit", "exited with status 3", "1"},
		{"huge", "bad answer", "1"},
		{"nonsense", `ordered lane "pigeon\n"`, "2"},
	} {
		run(c.act, func(t *testing.T, h *testHost) {
			h.wantSelect(asking(c.act), "tcp/lo", stock.PreferTCP)
			err := errors.Join(h.takeReports()...)
			wantError(t, err, "policy unruly: select hook", c.words)
			if errors.Is(err, sandbox.ErrBudget) != strings.HasPrefix(c.words, "over budget") {
				t.Errorf("wrong match with ErrBudget: %v", err)
			}
			if plan := h.wantSelect(both(), "shm", "unruly"); plan.Reason != c.next {
				t.Errorf("the next select is the instance's number %s, want %s", plan.Reason, c.next)
			}
			if info := h.Info(); info.Calls != 2 || info.Failures != 1 ||
				!strings.Contains(info.LastFailure, c.words) || (info.Traps == 1) != (c.next == "1") || info.Slowest <= 0 || info.Time <= info.Slowest {
				t.Errorf("%+v", info)
			}
			if strings.Contains(h.log.String(), "goroutine") {
				t.Errorf("a stack trace was logged:\n%s", &h.log)
			}
		})
	}
	run("flood", testFlood)
	run("pry", testPry)
	run("reconfigure", testReconfigure)
	run("retry", testRetry)
	run("rest", testRest)
	run("collector", func(t *testing.T, h *testHost) {
		eventually(t, "a collection that begins and ends inside a looping hook", func() bool {
			h.load(unruly) // The last one may be resting.
			return collectsDuringAHook(h)
		})
	})
	t.Run("a failed policy is not the last good one", func(t *testing.T) {
		h := newHost(t)
		h.load(rawGuest{name: "good"}.wasm())
		h.load(unruly)
		h.Select(asking("panic"))
		h.load(rawGuest{name: "fragile", hook: opTrapAt99}.wasm())
		if got := h.Retry(0, situation.Failure(sdk.TargetLane, sdk.Temporary, 99)); got.Action != sdk.GiveUp {
			t.Errorf("retry: %+v", got)
		}
		wantError(t, errors.Join(h.takeReports()[1:]...), "policy fragile", "unreachable")
	})
	t.Run("no earlier policy", func(t *testing.T) {
		h := newHost(t)
		h.load(unruly)
		h.wantSelect(asking("panic"), "shm", "built-in")
	})
}

func testFlood(t *testing.T, h *testHost) {
	for range 3 {
		h.wantSelect(asking("flood"), "shm", "unruly")
	}
	log := h.log.String()
	if strings.Count(log, "chatter") != 20 || strings.Count(log, "prints too much") != 1 || strings.Contains(log, `\x1b`) {
		t.Errorf("log:\n%.4000s", log)
	}
}

func testPry(t *testing.T, h *testHost) {
	if plan := h.wantSelect(asking("pry"), "shm", "unruly"); plan.Reason != "env 0, args 0, files false" {
		t.Errorf("the guest found %s", plan.Reason)
	}
}

func testReconfigure(t *testing.T, h *testHost) {
	onSHM := sdk.Plan{Ordered: "shm"}
	plan, by, changed := h.Reconfigure(situation.Tick(both(), onSHM))
	if !changed || plan.Ordered != "tcp/lo" || by != "unruly" {
		t.Fatalf("%+v by %s, changed %v", plan, by, changed)
	}
	if _, _, changed := h.Reconfigure(situation.Tick(both(), plan)); changed {
		t.Error("a kept plan counts as changed")
	}
	for _, act := range []string{"panic", "nonsense"} {
		if plan, _, changed := h.Reconfigure(situation.Tick(asking(act), onSHM)); changed || plan.Ordered != "shm" {
			t.Errorf("%s changed the plan to %+v", act, plan)
		}
		wantError(t, errors.Join(h.takeReports()...), "reconfigure hook")
	}
}

func testRetry(t *testing.T, h *testHost) {
	const laterTarget = 77
	in := situation.Failure(laterTarget, sdk.Temporary, 1)
	in.Error = strings.Repeat("longer than the guest's first buffer ", 1000)
	if got := h.Retry(0, in); got != (sdk.RetryDecision{Action: sdk.OtherLane, After: laterTarget}) {
		t.Errorf("%+v", got)
	}
	for _, in.Error = range []string{"panic", "nonsense"} {
		if got := h.Retry(0, in); got.Action != sdk.Retry || got.After <= 0 {
			t.Errorf("after %s: %+v", in.Error, got)
		}
		wantError(t, errors.Join(h.takeReports()...), "retry hook")
	}
}

func testRest(t *testing.T, h *testHost) {
	for range 100 {
		h.wantSelect(asking("loop"), "tcp/lo", stock.PreferTCP)
	}
	if runs := len(h.takeReports()); runs < 2 || runs > 10 || h.Info().Failures != 100 {
		t.Errorf("the hook ran %d times: %+v", runs, h.Info())
	}
	if got := h.Retry(0, situation.Failure(sdk.TargetLane, sdk.Temporary, 1)); got.Action != sdk.OtherLane {
		t.Errorf("another hook rests too: %+v", got)
	}
}

// The collector must stop every goroutine, which it cannot do inside machine code.
func collectsDuringAHook(h *testHost) bool {
	var asker sync.WaitGroup
	defer asker.Wait()
	const hooks = 3
	asker.Go(func() {
		for range hooks {
			h.Select(asking("loop"))
		}
	})
	for before := h.Info(); before.Failures < hooks; before = h.Info() {
		time.Sleep(10 * time.Millisecond)
		runtime.GC()
		if before.Calls > before.Failures && h.Info().Failures == before.Failures {
			return true
		}
	}
	return false
}

// With many busy goroutines a preempted guest waits longer than its budget for a
// processor. The guest's own collections fall into some of these calls too.
func TestBudgetsHoldUnderLoad(t *testing.T) {
	h := newHost(t)
	h.load(stockWasm(t, stock.PreferTCP))
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	var stop atomic.Bool
	var busy sync.WaitGroup
	defer busy.Wait()
	defer stop.Store(true)
	for range 30 {
		busy.Go(func() {
			for !stop.Load() {
				continue
			}
		})
	}
	in := asking(strings.Repeat("garbage ", 8<<10))
	for began := time.Now(); time.Since(began) < 2*time.Second; {
		h.wantSelect(in, "tcp/lo", stock.PreferTCP)
	}
}
