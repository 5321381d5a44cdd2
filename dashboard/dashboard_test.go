package dashboard_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/gorilla/websocket"
	"go.uber.org/goleak"

	"github.com/wasmlane/wasmlane/core"
	"github.com/wasmlane/wasmlane/dashboard"
)

// patience is the deadline for anything that should happen promptly.
const patience = time.Minute

func serve(t testing.TB, node dashboard.Node, options ...dashboard.Option) string {
	t.Helper()
	page, err := dashboard.Serve(t.Context(), node, options...)
	if err != nil {
		t.Fatal(err)
	}
	return page
}

// beside returns the URL of a path next to page, with page's token.
// The path may have a query.
func beside(page, path string) string {
	path, query, _ := strings.Cut(path, "?")
	return strings.TrimSuffix(strings.Replace(page, "/?", "/"+path+"?", 1)+"&"+query, "&")
}

// everyView lists the pages of a node whose first endpoint has the id 1.
var everyView = []string{"", "endpoints", "endpoint?id=1", "errors", "policies", "groups", "node"}

// get fetches as curl does: no cookies and no redirects.
func get(t *testing.T, address string) string {
	t.Helper()
	request, err := http.NewRequest(http.MethodGet, address, nil)
	if err != nil {
		t.Fatal(err)
	}
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		t.Fatalf("GET %s: %s, %v: %s", address, response.Status, err, body)
	}
	return string(body)
}

func openFeed(t testing.TB, page string) *websocket.Conn {
	t.Helper()
	conn, _, err := websocket.DefaultDialer.Dial("ws"+strings.TrimPrefix(beside(page, "feed"), "http"), nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return conn
}

// awaitFrame reads until a frame holds text, or the feed ends.
func awaitFrame(conn *websocket.Conn, text string) error {
	err := conn.SetReadDeadline(time.Now().Add(patience))
	for frame := []byte(nil); err == nil && !strings.Contains(string(frame), text); {
		_, frame, err = conn.ReadMessage()
	}
	return err
}

func wantEnded(t *testing.T, conn *websocket.Conn) {
	t.Helper()
	var timeout net.Error
	if err := awaitFrame(conn, "never sent"); errors.As(err, &timeout) && timeout.Timeout() {
		t.Fatalf("the feed was not closed: %v", err)
	}
}

func wantAll(t *testing.T, body string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(body, text) {
			t.Errorf("%q is missing from:\n%.3000s", text, body)
		}
	}
}

func TestEveryGetIsCurrent(t *testing.T) {
	t.Parallel()
	node := newFakeNode(healthy("first-policy", 1))
	page := serve(t, node)
	wantAll(t, page, "http://127.0.0.1:")
	wantAll(t, get(t, page), "first-policy", "worker-1", "the peer is on this host", "tcp/lo", "No errors")
	wantAll(t, get(t, beside(page, "endpoint?id=1")), "worker-1", "rendezvous", "over 8\u00a0KiB")

	node.set(healthy("second-policy", 0))
	wantAll(t, get(t, page), "second-policy", "No endpoints yet")

	node.set(healthy("third-policy", 2))
	var snapshot core.Snapshot
	if err := json.Unmarshal([]byte(get(t, beside(page, "api/snapshot"))), &snapshot); err != nil {
		t.Fatal(err)
	}
	if snapshot.Policy.Name != "third-policy" || len(snapshot.Endpoints) != 2 {
		t.Errorf("api/snapshot gave %+v", snapshot)
	}
}

func TestServeFeedsChangesAndLeavesNothing(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	node := newFakeNode(healthy("first-policy", 1))
	page, err := dashboard.Serve(ctx, node, dashboard.WithToken("needs escaping: &#%+"))
	if err != nil {
		t.Fatal(err)
	}
	conn := openFeed(t, page)
	for _, policy := range []string{"first-policy", "second-policy"} {
		node.set(healthy(policy, 1))
		if err := awaitFrame(conn, policy); err != nil {
			t.Fatal(err)
		}
	}
	cancel()
	wantEnded(t, conn)
}

func TestUnderAPrefix(t *testing.T) {
	t.Parallel()
	for _, stripped := range []string{"/debug/lanes", "/debug/lanes/"} {
		handler := dashboard.New(newFakeNode(healthy("some-policy", 1)))
		mux := http.NewServeMux()
		mux.Handle("/debug/lanes/", http.StripPrefix(stripped, handler))
		server := httptest.NewServer(mux)
		defer server.Close()
		page := server.URL + "/debug/lanes/?token=" + handler.Token()

		base, err := url.Parse(page)
		if err != nil {
			t.Fatal(err)
		}
		links := regexp.MustCompile(`(?:href|src)="([^"]+)"`).FindAllStringSubmatch(get(t, page), -1)
		if len(links) == 0 {
			t.Fatal("the page links to no asset")
		}
		for _, link := range links {
			asset, err := base.Parse(html.UnescapeString(link[1]))
			if err != nil || asset.Host != base.Host {
				t.Fatalf("the link %q leaves the server: %v", link[1], err)
			}
			if !strings.HasPrefix(asset.Path, "/debug/lanes/") {
				t.Fatalf("the link %q leaves the prefix", link[1])
			}
			get(t, asset.String())
		}

		conn := openFeed(t, page)
		if err := awaitFrame(conn, "some-policy"); err != nil {
			t.Fatal(err)
		}
		handler.Close()
		wantEnded(t, conn)
	}
}

func TestForeignTextStaysText(t *testing.T) {
	t.Parallel()
	const markup = `"'></title><img src=x>`
	page := serve(t, newFakeNode(saying(markup+"\x1b[2J\u202e\xff"+strings.Repeat("é", 1<<16))))
	for _, view := range everyView {
		body := get(t, beside(page, view))
		wantAll(t, body, "&lt;img src=x&gt;")
		for _, raw := range []string{"<img src=x", `"'>`, "\x1b", "\u202e"} {
			if strings.Contains(body, raw) {
				t.Errorf("/%s holds %q as it came", view, raw)
			}
		}
		if !utf8.ValidString(body) || len(body) > 64<<10 {
			t.Errorf("/%s has %d bytes; is it UTF-8: %v", view, len(body), utf8.ValidString(body))
		}
	}
	if body := get(t, beside(page, "endpoints?lane="+url.QueryEscape(markup)+"&q="+url.QueryEscape(markup))); strings.Contains(body, "<img src=x") {
		t.Error("a search comes back as markup")
	}
}

func TestLargeNodeIsBounded(t *testing.T) {
	t.Parallel()
	s := healthy("some-policy", 10_000)
	s.Endpoints[9_000].State = core.EndpointResuming
	s.Errors = make([]core.ErrorRecord, 500)
	page := serve(t, newFakeNode(s))
	for view, texts := range map[string][]string{
		"":          {"Showing 5 of 10,000 endpoints", "worker-9001", "1 endpoint without a working lane", "5 of 500 groups"},
		"endpoints": {"1–50 of 10,000", "worker-9001"},
		"errors":    {"100 of 500 groups"},
	} {
		body := get(t, beside(page, view))
		wantAll(t, body, texts...)
		if len(body) > 128<<10 {
			t.Errorf("/%s has %d bytes", view, len(body))
		}
	}
}

func TestBadQueriesAreNamed(t *testing.T) {
	h := dashboard.New(newFakeNode(healthy("some-policy", 1)), dashboard.WithToken(secret))
	for target, want := range map[string]string{
		"/endpoints?sort=colour":                    "400 sort must be",
		"/api/endpoints?page=0":                     "400 page must be",
		"/api/endpoints?state=odd":                  "400 state must be",
		"/endpoints?q=" + strings.Repeat("x", 2000): "400 q and lane",
		"/endpoint?id=x":                            "400 id must be",
		"/?range=1h":                                "400 range must be",
		"/feed?view=nothing":                        "400 there is no view",
		"/api/endpoints/2?":                         "404 No endpoint",
		"/api/snapshot?node=127.0.0.1:1":            "404 No such node",
		"/errors/?":                                 "404 No such page",
	} {
		response := ask(h, "", target+"&token="+secret, "", "")
		if got := fmt.Sprint(response.Code, " ", response.Body); !strings.HasPrefix(got, want) {
			t.Errorf("%.40s gave %.200s", target, got)
		}
	}
}

func TestServeAtAnAddress(t *testing.T) {
	page := serve(t, &fakeNode{}, dashboard.WithAddress(" 127.0.0.1:0\n"))
	taken, err := url.Parse(page)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := dashboard.Serve(t.Context(), &fakeNode{}, dashboard.WithAddress(taken.Host)); err == nil {
		t.Errorf("two dashboards listen at %s", taken.Host)
	}
}
