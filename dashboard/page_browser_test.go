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
	node := newFakeNode(healthy("first-policy", 30))
	b := openTab(t, serve(t, node))
	b.run(`window.row = document.querySelector("#endpoint-20"); row.scrollIntoView(); window.rowTop = row.getBoundingClientRect().top;
		getSelection().selectAllChildren(row.querySelector(".reason"))`)

	next := healthy("second-policy", 31)
	next.Endpoints = next.Endpoints[5:]
	node.set(next)
	b.await(`text("#endpoint-20 .planner") === "second-policy" && !text("#endpoint-1") && text("#endpoint-31")`)
	b.await(`getSelection().toString() === "the peer is on this host"`)
	b.await(`scrollY > 0 && Math.abs(row.getBoundingClientRect().top - rowTop) < 2`)
	b.wantQuietConsole()
}

func TestPatchedPageEqualsFreshPage(t *testing.T) {
	node := newFakeNode(core.Snapshot{})
	b := openTab(t, serve(t, node))
	if err := chromedp.Do(b.ctx, chromedp.EmulateViewport(360, 740)); err != nil {
		t.Fatal(err)
	}
	// A second feed supplies the markup that the page should have arrived at.
	b.run(`window.fresh = document.createElement("main"); fresh.id = "content";
		new WebSocket("ws://" + location.host + "/feed" + location.search).onmessage = (m) => fresh.innerHTML = m.data`)
	const markup = `<img src=x onerror="console.error('ran')">`
	for _, s := range []core.Snapshot{healthy("first-policy", 3), saying(markup + "\xff" + strings.Repeat("W", 200)), healthy("last-policy", 0)} {
		node.set(s)
		b.await(fmt.Sprintf(`text("#policy-name").startsWith(%.12q) && fresh.isEqualNode(document.querySelector("main"))`, s.Policy.Name))
		b.await(`!document.querySelector("main img") && document.documentElement.scrollWidth <= innerWidth`)
	}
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
