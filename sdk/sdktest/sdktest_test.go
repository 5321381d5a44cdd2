package sdktest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/wasmlane/wasmlane/sdk"
	"github.com/wasmlane/wasmlane/sdk/situation"
)

type spy struct {
	testing.TB
	failure string
}

func (s *spy) Fatalf(format string, args ...any) { s.failure = fmt.Sprintf(format, args...) }

func TestHarnessFailsWhatAHostWouldNotUse(t *testing.T) {
	alwaysSHM := sdk.Policy{Select: func(sdk.SelectInput) sdk.Plan { return sdk.Plan{Ordered: "shm"} }}
	emptyPlan := sdk.Policy{Reconfigure: func(sdk.ReconfigureInput) (sdk.Plan, bool) { return sdk.Plan{}, true }}
	noAction := sdk.Policy{Retry: func(sdk.RetryInput) sdk.RetryDecision { return sdk.RetryDecision{} }}
	remote := situation.Remote(situation.TCP("eth0"))
	for _, c := range []struct {
		policy sdk.Policy
		use    func(Harness)
		words  string
	}{
		{sdk.Policy{}, Harness.Try, "fills no hook"},
		{alwaysSHM, Harness.Try, "select hook must handle a local peer with tcp only"},
		{emptyPlan, Harness.Try, "reconfigure hook must handle"},
		{noAction, Harness.Try, "retry hook must handle"},
		{alwaysSHM, func(h Harness) { h.Select(remote) }, `ordered lane "shm"`},
		{emptyPlan, func(h Harness) { h.Reconfigure(situation.Tick(remote, sdk.Plan{})) }, "no ordered lane"},
		{alwaysSHM, func(h Harness) { h.Refusal(sdk.Start{}) }, "it started"},
		{alwaysSHM, func(h Harness) { h.Start(sdk.Start{Params: sdk.Params{"x": "1"}}) }, "takes no parameters"},
		{alwaysSHM, func(h Harness) { h.Retry(sdk.RetryInput{}) }, "does not fill the retry hook"},
	} {
		s := &spy{TB: t}
		if c.use(New(s, c.policy)); !strings.Contains(s.failure, c.words) {
			t.Errorf("got %q, want %q", s.failure, c.words)
		}
	}
}

func TestHarnessFollowsAPolicyThroughASwap(t *testing.T) {
	var history string
	policy := New(t, sdk.Policy{
		Name: "diary",
		Start: func(in sdk.Start) error {
			history = string(in.State) + in.Params.String("tag", "-")
			sdk.Log("after", in.Previous+"\nagain")
			return in.Params.Only("tag")
		},
		Save: func() []byte { return []byte(history) },
		Select: func(in sdk.SelectInput) sdk.Plan {
			history += "s"
			sdk.Count("selects", 1)
			return sdk.BestPlan(history, in.Lanes)
		},
	})
	in := situation.Local(situation.SHM())
	policy.Try()
	policy.Select(in)
	policy.Swap(sdk.Params{"tag": "b"})
	got := fmt.Sprintf("%s %v %q", policy.Select(in).Reason, policy.Counters(), policy.Logs())
	if want := `-sbs map[selects:1] ["after diary" "again"]`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if why := policy.Refusal(sdk.Start{Params: sdk.Params{"tga": "b"}}); !strings.Contains(why, `"tga"`) {
		t.Errorf("refused with %q", why)
	}
}
