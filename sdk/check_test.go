package sdk_test

import (
	"encoding/json"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/wasmlane/wasmlane/sdk"
	"github.com/wasmlane/wasmlane/sdk/situation"
)

func TestPlanCheck(t *testing.T) {
	lanes := []sdk.Lane{situation.SHM(), situation.TCP("lo")}
	with := func(rules ...sdk.Rule) sdk.Plan { return sdk.Plan{Ordered: "shm", Rules: rules} }
	bulk := func(shares ...sdk.Share) sdk.Rule { return sdk.Rule{Protocol: sdk.Rendezvous, Bulk: shares} }
	shm := sdk.Share{Lane: "shm", Weight: 1}

	atLimits := with(slices.Repeat([]sdk.Rule{{Op: sdk.OpCall, UpTo: sdk.MaxEager, Protocol: sdk.Eager}}, sdk.MaxRules)...)
	atLimits.Reason = strings.Repeat("x", sdk.MaxReason)
	if err := atLimits.Check(lanes); err != nil {
		t.Error(err)
	}
	for words, plan := range map[string]sdk.Plan{
		"no ordered lane": {},
		`ordered lane "tcp" is not among the endpoint's lanes: "shm" "tcp/lo"`: {Ordered: "tcp"},

		"513 bytes of reason":    {Ordered: "shm", Reason: atLimits.Reason + "x"},
		"33 rules":               with(append(atLimits.Rules, bulk())...),
		"rule 1: unknown op 6":   with(bulk(), sdk.Rule{Op: 6, Protocol: sdk.Eager}),
		"unknown protocol 0":     with(sdk.Rule{}),
		"unknown protocol 3":     with(sdk.Rule{Protocol: 3}),
		"eager up to 65537":      with(sdk.Rule{UpTo: sdk.MaxEager + 1, Protocol: sdk.Eager}),
		"eager rule has bulk":    with(sdk.Rule{Protocol: sdk.Eager, Bulk: []sdk.Share{shm}}),
		"17 bulk lanes":          with(bulk(slices.Repeat([]sdk.Share{shm}, 17)...)),
		`bulk lane "x\n" is not`: with(bulk(sdk.Share{Lane: "x\n", Weight: 1})),
		"weight 0":               with(bulk(sdk.Share{Lane: "shm"})),
		"listed twice":           with(bulk(shm, shm)),
	} {
		if err := plan.Check(lanes); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want %q", err, words)
		}
	}
}

func TestRetryDecisionCheck(t *testing.T) {
	for decision, good := range map[sdk.RetryDecision]bool{
		{Action: sdk.GiveUp}:                              true,
		{Action: sdk.Retry, After: sdk.MaxRetryAfter}:     true,
		{Action: sdk.Retry, After: sdk.MaxRetryAfter + 1}: false,
		{Action: sdk.Retry, After: -1}:                    false,
		{Action: 0}:                                       false,
		{Action: 4}:                                       false,
	} {
		if err := decision.Check(); (err == nil) != good {
			t.Errorf("%+v: %v", decision, err)
		}
	}
}

func TestHelpersMakePlansThatPass(t *testing.T) {
	var lanes []sdk.Lane
	for i := range sdk.MaxShares + 4 {
		lane := situation.TCP("eth" + strconv.Itoa(i))
		lane.EagerHint = 1 << 20
		lanes = append(lanes, lane)
	}
	plan := sdk.Prefer(sdk.KindSHM, lanes)
	if err := plan.Check(lanes); err != nil || len(plan.Rules[1].Bulk) != sdk.MaxShares || !strings.Contains(plan.Reason, "not available") {
		t.Errorf("%+v: %v", plan, err)
	}
	if plan := sdk.Prefer(sdk.KindTCP, []sdk.Lane{situation.SHM(), lanes[0]}); plan.Ordered != "tcp/eth0" || plan.Rules != nil {
		t.Errorf("%+v", plan)
	}
}

func TestBackoff(t *testing.T) {
	for attempt, want := range map[uint32]time.Duration{0: 3, 1: 3, 2: 6, 6: 96, 7: 100, 64: 100, math.MaxUint32: 100} {
		if got := sdk.Backoff(attempt, 3, 100); got != (sdk.RetryDecision{Action: sdk.Retry, After: want}) {
			t.Errorf("attempt %d: %+v, want %v", attempt, got, want)
		}
	}
}

func TestEnumsAsJSON(t *testing.T) {
	type enums struct {
		Op       sdk.Op
		Protocol sdk.Protocol
		Targets  []sdk.RetryTarget
		Class    sdk.ErrorClass
		Action   sdk.RetryAction
	}
	want := enums{sdk.OpAny, sdk.Rendezvous, []sdk.RetryTarget{sdk.TargetDial, 9}, sdk.OutcomeUnknown, sdk.GiveUp}
	const text = `{"Op":"any","Protocol":"rendezvous","Targets":["dial","9"],"Class":"outcome-unknown","Action":"give-up"}`
	if got, err := json.Marshal(want); string(got) != text {
		t.Errorf("%s, %v", got, err)
	}
	var got enums
	if err := json.Unmarshal([]byte(strings.Replace(text, "give-up", ` Give-Up\n`, 1)), &got); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("%+v, %v", got, err)
	}
	if err := got.Protocol.UnmarshalText([]byte("fast")); err == nil || !strings.Contains(err.Error(), "eager rendezvous") {
		t.Errorf("got %v", err)
	}
}
