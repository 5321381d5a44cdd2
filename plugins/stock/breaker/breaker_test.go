package breaker

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/wasmlane/wasmlane/sdk"
	"github.com/wasmlane/wasmlane/sdk/sdktest"
	"github.com/wasmlane/wasmlane/sdk/situation"
)

func TestWaitsAreJitteredBackOff(t *testing.T) {
	h := sdktest.New(t, Policy())
	for attempt, most := range map[uint32]time.Duration{1: 10 * time.Millisecond, 3: 40 * time.Millisecond, 500: time.Second} {
		waits := map[time.Duration]bool{}
		for range 100 {
			d := h.Retry(situation.Failure(sdk.TargetLane, sdk.Temporary, attempt))
			if waits[d.After] = true; d.Action != sdk.Retry || d.After < most/2 || d.After > most {
				t.Fatalf("attempt %d: %+v", attempt, d)
			}
		}
		if len(waits) < 50 {
			t.Errorf("attempt %d: only %d different waits", attempt, len(waits))
		}
	}
}

func TestCircuitOpensAndCloses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := sdktest.New(t, Policy())
		h.Start(sdk.Start{Params: sdk.Params{"failures": "3", "window": "10s", "cool-down": "5s"}})
		expect := func(when string, target sdk.RetryTarget, address string, want sdk.RetryAction) {
			t.Helper()
			if got := h.Retry(sdk.RetryInput{Target: target, Class: sdk.Temporary, Address: address, Attempt: 1}); got.Action != want {
				t.Fatalf("%s: %v, want %v", when, got.Action, want)
			}
		}
		for range 10 {
			time.Sleep(6 * time.Second)
			expect("rare failures", sdk.TargetCall, "a", sdk.Retry)
		}
		time.Sleep(10 * time.Second)
		expect("the first of a burst", sdk.TargetCall, "a", sdk.Retry)
		expect("the second", sdk.TargetDial, "a", sdk.Retry)
		expect("the third", sdk.TargetCall, "a", sdk.GiveUp)
		time.Sleep(4 * time.Second)
		expect("while open", sdk.TargetDial, "a", sdk.GiveUp)
		expect("another address", sdk.TargetDial, "b", sdk.Retry)
		expect("a lane", sdk.TargetLane, "a", sdk.Retry)
		time.Sleep(time.Second)
		expect("after cooling down", sdk.TargetCall, "a", sdk.Retry)
		if opened := h.Counters()["circuits-opened"]; opened != 1 {
			t.Errorf("counted %d openings", opened)
		}
	})
}

func TestPatienceEndsOnlyWhatHasNoDeadline(t *testing.T) {
	h, in := sdktest.New(t, Policy()), situation.Failure(sdk.TargetDial, sdk.Temporary, 40)
	if d := h.Retry(in); d.Action != sdk.GiveUp {
		t.Errorf("no deadline: %+v", d)
	}
	if in.Remaining = time.Minute; h.Retry(in).Action != sdk.Retry {
		t.Error("it gave up before the deadline")
	}
}
