package plugins_test

import (
	"context"
	"math"
	"strconv"
	"testing"
	"time"

	"github.com/wasmlane/wasmlane/plugins"
	"github.com/wasmlane/wasmlane/plugins/recording"
	"github.com/wasmlane/wasmlane/sdk"
	"github.com/wasmlane/wasmlane/sdk/situation"
)

// Of these, a canary for half governs 2 and 4.
var fourEndpoints = []uint64{1, 2, 3, 4}

// ticks passes n ticks with one error for each of failing, and returns the first rollback.
func (h *testHost) ticks(n int, failing ...uint64) error {
	for range n {
		for _, endpoint := range failing {
			h.CountError(endpoint)
		}
		if err := h.Review(fourEndpoints); err != nil {
			return err
		}
	}
	return nil
}

func TestWhichErrorsRollBack(t *testing.T) {
	burst := make([]uint64, 1000)
	canary := []plugins.LoadOption{plugins.AsCanary(50)}
	type phase struct {
		ticks   int
		failing []uint64
	}
	for name, c := range map[string]struct {
		before, after []phase
		options       []plugins.LoadOption
		rolledBack    bool
	}{
		"new errors":                  {before: []phase{{5, nil}}, after: []phase{{5, []uint64{1}}}, rolledBack: true},
		"many more errors":            {before: []phase{{5, []uint64{1}}}, after: []phase{{5, burst}}, rolledBack: true},
		"as many as before":           {before: []phase{{5, burst}}, after: []phase{{20, burst}}},
		"a burst":                     {before: []phase{{5, nil}}, after: []phase{{4, burst}, {10, nil}, {4, burst}}},
		"an outage that began before": {before: []phase{{27, nil}, {3, burst}}, after: []phase{{20, burst}}},
		"no time before":              {after: []phase{{20, burst}}},
		"long after":                  {before: []phase{{5, nil}}, after: []phase{{60, nil}, {20, burst}}},
		"in the canary alone":         {options: canary, after: []phase{{100, nil}, {5, []uint64{2}}}, rolledBack: true},
		"in and outside the canary":   {options: canary, after: []phase{{100, nil}, {20, fourEndpoints}}},
		"outside the canary":          {options: canary, after: []phase{{100, nil}, {20, []uint64{1}}}},
		"beside a shadow":             {options: []plugins.LoadOption{plugins.AsShadow()}, after: []phase{{100, nil}, {20, []uint64{2}}}},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHost(t)
			run := func(phases []phase) error {
				for _, p := range phases {
					if err := h.ticks(p.ticks, p.failing...); err != nil {
						return err
					}
				}
				return nil
			}
			h.load(rawGuest{name: "old"}.wasm())
			must(t, run(c.before))
			must(t, h.Load(t.Context(), rawGuest{name: "new"}.wasm(), "test", c.options...))
			err := run(c.after)
			if !c.rolledBack {
				must(t, err)
				return
			}
			wantError(t, err, "policy new was rolled back to old", "errors rose")
			if info, rollout := h.Status(); info.Name != "old" || rollout.Candidate != nil {
				t.Errorf("%s is in force, with %+v", info.Name, rollout.Candidate)
			}
			must(t, h.ticks(20, burst...)) // The old policy is not blamed in turn.
		})
	}
}

func TestOnlyAPolicyThatKeepsFailingIsRolledBack(t *testing.T) {
	h := newHost(t)
	h.load(rawGuest{name: "fragile", hook: opTrapAt99}.wasm())
	ask := func(times int, attempt uint32) {
		for range times {
			h.Retry(0, situation.Failure(sdk.TargetLane, sdk.Temporary, attempt))
		}
	}
	ask(4, 99)
	ask(20, 1)
	ask(4, 99)
	must(t, h.ticks(1))
	ask(1, 99)
	wantError(t, h.ticks(1), "fragile was rolled back to built-in", "keeps failing", "unreachable")
}

func TestCanaryAnswersForItsEndpointsRetries(t *testing.T) {
	h := newHost(t)
	must(t, h.Load(t.Context(), rawGuest{}.wasm(), "test", plugins.AsCanary(50)))
	for endpoint, want := range []sdk.RetryAction{sdk.Retry, sdk.Retry, sdk.GiveUp, sdk.Retry, sdk.GiveUp} {
		if got := h.Retry(uint64(endpoint), situation.Failure(sdk.TargetLane, sdk.Temporary, 1)); got.Action != want {
			t.Errorf("endpoint %d: %+v", endpoint, got)
		}
	}
}

func TestBadTermsAreRefused(t *testing.T) {
	h := newHost(t)
	for _, percent := range []float64{0, -1, 101, math.NaN()} {
		wantError(t, h.Load(t.Context(), rawGuest{}.wasm(), "test", plugins.AsCanary(percent)), "at most 100%")
	}
	wantError(t, h.Load(t.Context(), rawGuest{}.wasm(), "test", plugins.AsCanary(5), plugins.AsShadow()), "not both")
}

func TestWhatARolloutKeepsIsBounded(t *testing.T) {
	h := newHost(t)
	for i := range 50 {
		must(t, h.Load(t.Context(), rawGuest{name: strconv.Itoa(i)}.wasm(), "test", plugins.AsShadow()))
	}
	for attempt := range uint32(100) {
		if got := h.Retry(0, situation.Failure(sdk.TargetLane, sdk.Temporary, attempt+1)); got.Action != sdk.Retry {
			t.Fatalf("the shadow's answer was applied: %+v", got)
		}
	}
	var r plugins.Rollout
	eventually(t, "the shadow's answers", func() bool { _, r = h.Status(); return r.Candidate.Shadow.Differed == 100 })
	if len(r.History) != 32 || r.History[31].Name != "49" || len(r.Candidate.Shadow.Differences) != 16 {
		t.Errorf("%+v, %+v", r.History, r.Candidate.Shadow)
	}
}

func TestRecordingsAreFewAndEndAtClose(t *testing.T) {
	h, ended := newHost(t), make(chan error)
	for range 3 {
		go func() {
			ended <- h.Record(context.Background(), recording.NewWriter("test", time.Now(), 1<<20), func(func(*recording.Decision) bool) {})
		}()
	}
	wantError(t, <-ended, "under way already")
	must(t, h.Close())
	must(t, <-ended)
	must(t, <-ended)
}
