package bandwidth

import (
	"math"
	"testing"
	"time"

	"github.com/wasmlane/wasmlane/sdk"
	"github.com/wasmlane/wasmlane/sdk/sdktest"
	"github.com/wasmlane/wasmlane/sdk/situation"
)

// saturate runs ticks of bulk over two links. As in a real stripe, the weights
// hold until a lane falls behind. It returns the last plan and counts the changes.
func saturate(h sdktest.Harness, plan sdk.Plan, capacity [2]float64, ticks int) (_ sdk.Plan, changes int) {
	for range ticks {
		in := sdk.ReconfigureInput{SelectInput: twoLinks(), Plan: plan, Interval: time.Second}
		pace := max(capacity[0]/weight(plan, 0), capacity[1]/weight(plan, 1))
		for i := range in.Lanes {
			in.Lanes[i].Throughput = uint64(min(capacity[i], pace*weight(plan, i)))
		}
		var changed bool
		if plan, changed = h.Reconfigure(in); changed {
			changes++
		}
	}
	return plan, changes
}

func twoLinks() sdk.SelectInput {
	return situation.Remote(situation.TCP("eth0"), situation.TCP("eth1"))
}

func weight(plan sdk.Plan, lane int) float64 { return float64(plan.Rules[1].Bulk[lane].Weight) }

func TestSharesFollowTheRates(t *testing.T) {
	h := sdktest.New(t, Policy())
	plan, changes := saturate(h, h.Select(twoLinks()), [2]float64{1e8, 1e9}, 50)
	if ratio := weight(plan, 0) / weight(plan, 1); math.Abs(ratio-0.1*headroom) > 0.01 || plan.Ordered != "tcp/eth1" || changes != 1 {
		t.Errorf("eth0 at a tenth: %+v after %d changes", plan, changes)
	}
	plan, _ = saturate(h, plan, [2]float64{1e9, 1e9}, 6)
	if weight(plan, 0) < fullWeight/(1+noise) {
		t.Errorf("eth0 has recovered: %+v", plan)
	}
	if _, changes = saturate(h, plan, [2]float64{1e9, 0.8e9}, 50); changes > 1 {
		t.Errorf("%d changes between similar links", changes)
	}
}

func TestOnlyEnoughBulkIsEvidence(t *testing.T) {
	h := sdktest.New(t, Policy())
	plan := h.Select(twoLinks())
	if _, changes := saturate(h, plan, [2]float64{1e3, 1e5}, 1); changes > 0 {
		t.Error("a trickle changed the plan")
	}
	messages := sdk.ReconfigureInput{SelectInput: twoLinks(), Plan: plan, Interval: time.Second}
	messages.Sizes[13], messages.Lanes[0].Throughput = 100_000, 100_000*8000
	if _, changed := h.Reconfigure(messages); changed {
		t.Error("messages on the ordered lane changed the plan")
	}
	h.Start(sdk.Start{Params: sdk.Params{"min-rate": "1k"}})
	if _, changes := saturate(h, plan, [2]float64{1e3, 1e5}, 1); changes != 1 {
		t.Error("min-rate had no effect")
	}
}
