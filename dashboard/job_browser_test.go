//go:build browser

package dashboard_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/wasmlane/wasmlane/core"
	"github.com/wasmlane/wasmlane/dashboard"
	"github.com/wasmlane/wasmlane/plugins/stock"
)

func TestJobOnOnePage(t *testing.T) {
	const ranks = 4
	nodes, addresses := make([]*core.Node, ranks), make([]string, ranks)
	for rank := range ranks {
		nodes[rank], addresses[rank] = openNode(t, fmt.Sprint("trainer-", rank))
	}
	// Each rank waits for the next, and the last is elsewhere.
	for rank, node := range nodes {
		view := core.GroupSnapshot{Name: "world", Rank: rank, Completed: 1200}
		for _, address := range addresses {
			view.Members = append(view.Members, core.GroupMember{Address: address})
		}
		next := (rank + 1) % ranks
		view.Members[next].Endpoint = dial(t, node, addresses[next]).ID()
		if next > 0 {
			view.Collective, view.Since, view.WaitingFor = "allreduce", time.Now().Add(-10*time.Second), []int{next}
		}
		node.ShowGroup(func() core.GroupSnapshot { return view })
	}
	via, _ := openNode(t, "viewer")
	page, err := dashboard.ServeJob(t.Context(), via, addresses)
	if err != nil {
		t.Fatal(err)
	}
	b := openTab(t, page)
	b.shows("#nodes", "trainer-0", "trainer-3")
	b.shows(".verdict", "Waiting for rank 3, with ranks 0–2 held up in allreduce")
	b.shows("tr[data-culprit]", "trainer-3", "shm", "no collective", "rank 2")
	b.look("job")

	nodes[3].Close()
	b.shows("#health", "1 node not answering")
	b.shows("#nodes tbody tr:last-child", "trainer-3", "Not answering", "last answered")
	b.look("job-silent")
	b.follow(`#menu a[href^="groups"]`)
	b.shows("tr[data-culprit]", "not answering")
	b.follow("tr[data-culprit] a")
	b.shows("#silence", "last answered")
	b.look("job-silent-node")

	b.follow("#menu a")
	b.follow(`#nodes a[href^="policies"]`)
	b.do(chromedp.SendKeys(chromedp.CSS("#change-token"), adminToken))
	b.choosePolicy(stockWasm(t, stock.PreferTCP))
	b.press("[data-mode=force]", "yes")
	b.shows("#policy-name", "prefer-tcp")
	if first, second := nodes[0].Snapshot().Policy.Name, nodes[1].Snapshot().Policy.Name; first != "prefer-tcp" || second != "built-in" {
		t.Errorf("the nodes' policies are %s and %s", first, second)
	}

	if _, err := dial(t, via, addresses[1]).Admin("a wrong token").RollBackPolicy(t.Context()); err == nil {
		t.Fatal("a wrong admin token was accepted")
	}
	b.follow(`#menu a[href^="errors"]`)
	b.shows("h1", "Job of 4 nodes")
	b.shows("#errors", "trainer-1", "admin token")
	b.look("job-errors")
	b.open(beside(page, "node?node=127.0.0.1:1"))
	b.shows("main", "No such node")
	b.wantQuietConsole()
}
