//go:build browser

package dashboard_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/wasmlane/wasmlane/core"
	"github.com/wasmlane/wasmlane/dashboard"
)

func TestUpdatesKeepScrollAndSelection(t *testing.T) {
	node := newFakeNode(healthy("first-policy", 45))
	b := openTab(t, beside(serve(t, node), "endpoints"))
	b.run(`window.row = document.querySelector("#endpoint-20"); row.scrollIntoView(); window.rowTop = row.getBoundingClientRect().top;
		getSelection().selectAllChildren(row.querySelector("a"))`)

	next := healthy("second-policy", 50)
	next.Endpoints = next.Endpoints[5:]
	node.set(next)
	b.await(`!text("#endpoint-1") && text("#endpoint-50")`)
	b.await(`getSelection().toString() === "worker-20"`)
	b.await(`scrollY > 0 && Math.abs(row.getBoundingClientRect().top - rowTop) < 2`)
	b.wantQuietConsole()
}

func TestPatchedPagesEqualFreshPages(t *testing.T) {
	node := newFakeNode(core.Snapshot{})
	page := serve(t, node)
	b := openTab(t, page)
	b.do(chromedp.EmulateViewport(360, 740))
	const markup = `<img src=x onerror="console.error('ran')">`
	for _, view := range everyView {
		b.open(beside(page, view))
		// A second feed supplies the markup that the page should have arrived at.
		b.run(`window.fresh = document.createElement("div"); fresh.id = "content";
			new WebSocket("ws://" + location.host + "/feed" + location.search + "&view=" + document.body.dataset.view).onmessage = (m) => fresh.innerHTML = m.data`)
		for _, s := range []core.Snapshot{failing(), saying(markup + "\xff" + strings.Repeat("W", 200)), {Node: core.NodeInfo{Name: "empty"}}} {
			node.set(s)
			b.await(fmt.Sprintf(`text("h1").includes(%.12q) && fresh.isEqualNode(document.querySelector("#content"))`, s.Node.Name))
			b.await(`!document.querySelector("#content img") && document.documentElement.scrollWidth <= innerWidth`)
		}
	}
	b.wantQuietConsole()
}

func TestPagesOfAHealthyNode(t *testing.T) {
	node, _ := nodeWithTraffic(t)
	b := openTab(t, serve(t, node))
	for i, texts := range [][]string{
		{"1 endpoint open", "receiver", "Throughput", "Message rate", "Latency", "No errors"},
		{"receiver", "1–1 of 1"},
		{"No errors"},
		{"built-in", "No candidate", "only reads"},
		{"No groups"},
		{"Limits.Replay", "program", "tcp/lo", "shared memory"},
	} {
		b.arrive(chromedp.KeyEvent(fmt.Sprint(i + 1)))
		b.shows("main", texts...)
		b.look(fmt.Sprint("healthy-", i+1))
	}
	b.await(fmt.Sprintf(`!document.body.innerHTML.includes("%x")`, clusterKey))
	b.follow(`#menu a[href^="endpoints"]`)
	b.follow("tbody a")
	b.shows("main", "receiver", "eager", "rendezvous", "replay", "Before")
	b.look("healthy-endpoint")
	b.wantQuietConsole()
}

func TestPagesOfAFailingNode(t *testing.T) {
	page := serve(t, newFakeNode(failing()))
	b := openTab(t, page)
	for i, texts := range [][]string{
		{"1 endpoint without a working lane", "1 group held up", "verbs is down", "connection refused"},
		{"resuming", "1 lane down"},
		{"verbs is down", "75%", "the peer is on another host", "transport retries exceeded", "credit for messages", "8\u00a0MiB of 8\u00a0MiB"},
		{"4×", "retry after 800ms", core.CureFor("connection refused"), "1,312×", "recovered"},
		{"4.69 µs a call", "index out of range", "moves", "1 of 40 answers differed", "not a WebAssembly module"},
		{"Waiting for rank 1", "allreduce", "worker-1", "1,200"},
		{"the port is down", "do not allow shm", "WASMLANE_KEY"},
	} {
		b.open(beside(page, everyView[i]))
		b.shows("main", texts...)
		b.look(fmt.Sprint("failing-", i+1))
	}
	b.open(beside(page, "endpoint?id=999"))
	b.shows("main", "This endpoint has ended")
	b.wantQuietConsole()
}

func TestTableOfTenThousandEndpoints(t *testing.T) {
	s := healthy("some-policy", 10_000)
	s.Endpoints[9_000].State = core.EndpointResuming
	node := newFakeNode(s)
	b := openTab(t, beside(serve(t, node), "endpoints"))
	const firstRow = "tbody tr:first-child a"
	b.shows(firstRow, "worker-9001")

	// chromedp would type the slash even though the page cancels it.
	b.await(`!document.body.dispatchEvent(new KeyboardEvent("keydown", {key: "/", bubbles: true, cancelable: true}))`)
	b.do(chromedp.KeyEvent("Worker-9"))
	b.shows("#pager", "of 1,111 that match")
	node.set(healthy("some-policy", 9_500))
	b.shows("#pager", "of 612 that match")
	b.do(chromedp.KeyEvent("1")) // The update must have left the focus and the text alone.
	b.shows("#pager", "of 111 that match")

	b.click(`th a[href*="sort=peer"]`)
	b.click(`th a[href*="sort=-peer"]`)
	b.shows(firstRow, "worker-9199")
	b.click("a#page-Next")
	b.shows("#pager", "51–100")

	b.arrive(chromedp.Reload())
	b.shows(firstRow, "worker-9149")
	b.await(`document.querySelector("[type=search]").value === "Worker-91"`)
	b.do(chromedp.SendKeys(chromedp.CSS("[name=state]"), "t"))
	b.shows("main", "No endpoint matches")
	b.follow(".empty a")
	b.shows("#pager", "1–50 of 9,500")
	b.wantQuietConsole()
}

func TestPageMarksStaleDataAndReconnects(t *testing.T) {
	node := newFakeNode(healthy("first-policy", 1))
	var handler atomic.Pointer[dashboard.Handler]
	handler.Store(dashboard.New(node, dashboard.WithToken(secret)))
	server := httptest.NewServer(http.StripPrefix("/debug/lanes", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		handler.Load().ServeHTTP(w, r)
	})))
	defer server.Close()
	b := openTab(t, server.URL+"/debug/lanes/?token="+secret)
	const stale = `document.body.matches(".stale") && text("#feed-status").startsWith("No answer since")`
	const live = `!document.body.matches(".stale") && text("#feed-status") === "Live"`

	// The process ends, and another takes its place.
	handler.Load().Close()
	b.await(stale + ` && text("#policy-name") === "first-policy"`)
	node.set(healthy("second-policy", 1))
	handler.Store(dashboard.New(node, dashboard.WithToken(secret)))
	defer handler.Load().Close()
	b.await(live + ` && text("#policy-name") === "second-policy"`)

	// The node falls silent with its connection open.
	func() {
		node.mu.Lock()
		defer node.mu.Unlock()
		b.await(stale)
	}()
	b.await(live)
}
