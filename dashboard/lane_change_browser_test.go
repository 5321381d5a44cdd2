//go:build browser

package dashboard_test

import (
	"fmt"
	"testing"

	"github.com/wasmlane/wasmlane/plugins/stock"
	"github.com/wasmlane/wasmlane/sdk"
)

func TestLaneChangeShowsOnThePage(t *testing.T) {
	node, endpoint := nodeWithTraffic(t)
	b := openTab(t, serve(t, node))

	var lastReason string
	for _, step := range []struct{ policy, used, unused string }{
		{stock.PreferSHM, sdk.KindSHM, sdk.KindTCP},
		{stock.PreferTCP, sdk.KindTCP, sdk.KindSHM},
		{stock.PreferSHM, sdk.KindSHM, sdk.KindTCP},
	} {
		loadStock(t, node, step.policy)
		b.await(fmt.Sprintf(`text("#policy-name") === %[1]q && text(".planner") === %[1]q`, step.policy))
		b.await(fmt.Sprintf(`text(".ordered .lane[data-kind=%s]")`, step.used))
		const carrying = `/[MG]iB/.test(text("#throughput .key[data-kind=%s] b"))`
		b.await(fmt.Sprintf(carrying+" && !"+carrying, step.used, step.unused))
		b.await(fmt.Sprintf(`text(".spokes [data-busy][data-kind=%s]")`, step.used))

		reason := endpoint.Snapshot().Plan.Reason
		if reason == lastReason {
			t.Fatalf("%s left the reason at %q", step.policy, reason)
		}
		b.await(fmt.Sprintf(`text(".reason") === %q`, reason))
		lastReason = reason
	}

	b.hover("#throughput svg", 0.99)
	b.await(`!document.querySelector("#readout").hidden && /shm .*B\/s/.test(text("#readout"))`)
	b.click(`#range a:last-child`)
	b.await(`location.search.includes("range=5m") && text("#range h2") === "Last 5m"`)

	b.follow(".spokes a circle")
	b.await(`text("#peer .policy-name") === "receiver" && text("#plan .planner") === "prefer-shm"`)
	b.await(`text(".timeline li .side:first-child .ordered .lane").startsWith("tcp") && text(".timeline li .side:last-child .ordered .lane") === "shm"`)
	b.await(`text("#lanes tr:has([data-kind=shm]) .number").endsWith("B/s") && text("#lanes tr:has([data-kind=tcp]) .number") === "idle"`)
	b.wantQuietConsole()
}
