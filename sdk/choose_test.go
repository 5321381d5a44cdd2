package sdk_test

import (
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/wasmlane/wasmlane/sdk"
	"github.com/wasmlane/wasmlane/sdk/situation"
)

func TestLabelHelpers(t *testing.T) {
	labels := map[string]string{"role": "backup", "zone": "a"}
	for selector, want := range map[string]bool{
		"": true, "role": true, " role = backup , zone=a,": true,
		"rack": false, "rack=": false, "role=": false, "role=backup,zone=b": false,
	} {
		if got := sdk.Matches(labels, selector); got != want {
			t.Errorf("%q: got %v", selector, got)
		}
	}
	in := sdk.SelectInput{Labels: labels, Peer: sdk.Peer{Labels: map[string]string{"role": "web", "zone": "a"}}}
	if !in.Same("zone") || in.Same("role") || in.Same("rack") {
		t.Error("only the zone is the same")
	}
}

func TestWhereNeverLeavesNothing(t *testing.T) {
	lanes := []sdk.Lane{situation.SHM(), situation.TCP("eth0")}
	if got := sdk.Where(lanes, func(l sdk.Lane) bool { return l.Encrypted }); !slices.Equal(got, lanes[1:]) || lanes[0].Name != "shm" {
		t.Errorf("got %v of %v", got, lanes)
	}
	if got := sdk.Where(lanes, func(sdk.Lane) bool { return false }); !slices.Equal(got, lanes) {
		t.Errorf("got %v, want all", got)
	}
}

func TestWeightsOfAnyScaleMakeAValidPlan(t *testing.T) {
	for _, c := range []struct {
		rates []uint64
		want  []uint32
	}{
		{[]uint64{3, 0, 1}, []uint32{3, 1}},
		{[]uint64{1 << 40, 1 << 38}, []uint32{1 << 15, 1 << 13}},
		{[]uint64{math.MaxUint64, 1}, []uint32{math.MaxUint16, 1}},
		{[]uint64{0}, nil},
		{slices.Repeat([]uint64{1}, 20), slices.Repeat([]uint32{1}, sdk.MaxShares)},
	} {
		var lanes []sdk.Lane
		for i, rate := range c.rates {
			lanes = append(lanes, sdk.Lane{Name: string(rune('a' + i)), Throughput: rate})
		}
		shares := sdk.Weighted(lanes, func(l sdk.Lane) uint64 { return l.Throughput })
		if !slices.EqualFunc(shares, c.want, func(s sdk.Share, w uint32) bool { return s.Weight == w }) {
			t.Errorf("%v gave %v, want %v", c.rates, shares, c.want)
		}
		plan := sdk.Plan{Ordered: "a", Rules: []sdk.Rule{sdk.EagerUpTo(sdk.AnySize), sdk.BulkUpTo(sdk.AnySize, shares...)}}
		if err := plan.Check(lanes); err != nil {
			t.Error(err)
		}
	}
}

func TestPayloadsInASizeRange(t *testing.T) {
	in := sdk.ReconfigureInput{Sizes: [32]uint64{0: 1, 4: 10, 5: 100, 31: 1000}}
	for bounds, want := range map[[2]uint64]uint64{{0, sdk.AnySize}: 1111, {8, 15}: 10, {9, 16}: 110, {32, 1 << 20}: 0, {1 << 40, sdk.AnySize}: 1000} {
		if got := in.Payloads(bounds[0], bounds[1]); got != want {
			t.Errorf("%v: got %d, want %d", bounds, got, want)
		}
	}
}

func TestJitterSpreadsWithinItsFraction(t *testing.T) {
	for _, c := range []struct {
		fraction float64
		least    time.Duration
	}{{0.25, 750 * time.Millisecond}, {9, 0}, {-1, time.Second}, {math.NaN(), time.Second}} {
		var waits []time.Duration
		for range 200 {
			waits = append(waits, sdk.RetryDecision{After: time.Second}.Jitter(c.fraction).After)
		}
		least, most := slices.Min(waits), slices.Max(waits)
		if least < c.least || most > time.Second || most-least < (time.Second-c.least)/2 {
			t.Errorf("%v gave waits from %v to %v", c.fraction, least, most)
		}
	}
}

func TestVerbsCarriesBulkBeforeTCPButNotBeforeSharedMemory(t *testing.T) {
	lanes := map[string]sdk.Lane{
		"shm":   {Kind: sdk.KindSHM, Bandwidth: 12},
		"tcp":   {Kind: sdk.KindTCP, Bandwidth: 3},
		"slow":  {Kind: sdk.KindVerbs, Bandwidth: 1},
		"fast":  {Kind: sdk.KindVerbs, Bandwidth: 50},
		"fast2": {Kind: sdk.KindVerbs, Bandwidth: 50},
	}
	for offered, want := range map[string]string{
		"tcp slow": "slow", "slow tcp": "slow", "fast shm tcp": "shm", "tcp shm fast": "shm", "slow fast tcp fast2": "fast fast2",
	} {
		var in []sdk.Lane
		for name := range strings.FieldsSeq(offered) {
			lane := lanes[name]
			lane.Name = name
			in = append(in, lane)
		}
		var got []string
		for _, lane := range sdk.HighestBandwidth(in) {
			got = append(got, lane.Name)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("of %s: %v", offered, got)
		}
	}
}
