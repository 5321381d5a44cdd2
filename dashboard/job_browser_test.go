//go:build browser

package dashboard_test

import (
	"fmt"
	"log/slog"
	"sync"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/wasmlane/wasmlane/core"
	"github.com/wasmlane/wasmlane/core/group"
	"github.com/wasmlane/wasmlane/dashboard"
	"github.com/wasmlane/wasmlane/plugins/stock"
)

// stalledJob returns the nodes of a real group whose last rank stays out of a barrier.
func stalledJob(t *testing.T, ranks int) (nodes []*core.Node, addresses []string) {
	for rank := range ranks {
		node, address := openNode(t, fmt.Sprint("trainer-", rank))
		nodes, addresses = append(nodes, node), append(addresses, address)
	}
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	for rank, node := range nodes {
		running.Go(func() {
			g, err := group.Join(t.Context(), group.Config{Rank: rank, Size: ranks, Master: addresses[0], Node: node, Logger: slog.New(slog.DiscardHandler)})
			if err != nil {
				t.Error(err)
				return
			}
			defer g.Close()
			if err := g.Barrier(t.Context()); err != nil {
				t.Error(err)
			}
			if rank < ranks-1 && g.Barrier(t.Context()) == nil {
				t.Error("a barrier ended without the last rank")
			}
			<-t.Context().Done()
		})
	}
	return nodes, addresses
}

func TestJobOnOnePage(t *testing.T) {
	nodes, addresses := stalledJob(t, 4)
	via, _ := openNode(t, "viewer")
	page, err := dashboard.ServeJob(t.Context(), via, addresses)
	if err != nil {
		t.Fatal(err)
	}
	b := openTab(t, page)
	b.shows("#nodes", "trainer-0", "trainer-3")
	b.shows(".verdict", "Waiting for rank 3, with ranks 0–2 held up in barrier")
	b.shows("tr[data-culprit]", "trainer-3", "shm", "no collective")
	b.look("job")

	nodes[3].Close()
	b.shows("#health", "1 node not answering")
	b.shows("#nodes tbody tr:last-child", "trainer-3", "Not answering", "last answered")
	b.look("job-silent")
	b.follow(`#menu a[href^="groups"]`)
	b.shows(".verdict", "Failed", "rank 3")
	b.shows(`tr[data-rank="3"]`, "not answering")
	b.follow(`tr[data-rank="3"] a`)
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
