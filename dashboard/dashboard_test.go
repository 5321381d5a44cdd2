package dashboard_test

import (
	"context"
	"encoding/json"
	"errors"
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

func serve(t testing.TB, node dashboard.Node, options ...dashboard.Option) string {
	t.Helper()
	page, err := dashboard.Serve(t.Context(), node, options...)
	if err != nil {
		t.Fatal(err)
	}
	return page
}

// beside returns the URL of a path next to page, with page's token.
func beside(page, path string) string { return strings.Replace(page, "/?", "/"+path+"?", 1) }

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
	err := conn.SetReadDeadline(time.Now().Add(20 * time.Second))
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
	node := newFakeNode(healthy("first-policy", 1))
	page := serve(t, node)
	wantAll(t, page, "http://127.0.0.1:")
	wantAll(t, get(t, page), "first-policy", "worker-1", "the peer is on this host", "tcp/lo", "rendezvous", "No errors")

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
			asset, err := base.Parse(link[1])
			if err != nil || asset.Host != base.Host {
				t.Fatalf("the link %q leaves the server: %v", link[1], err)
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
	const markup = `"'></title><img src=x>`
	body := get(t, serve(t, newFakeNode(saying(markup+"\x1b[2J\u202e\xff"+strings.Repeat("é", 1<<16)))))
	wantAll(t, body, "&lt;img src=x&gt;")
	for _, raw := range []string{"<img src=x", `"'>`, "\x1b", "\u202e"} {
		if strings.Contains(body, raw) {
			t.Errorf("the page holds %q as it came", raw)
		}
	}
	if !utf8.ValidString(body) {
		t.Error("the page is not UTF-8")
	}
	if len(body) > 64<<10 {
		t.Errorf("long texts made a page of %d bytes", len(body))
	}
}

func TestLargeNodeIsBounded(t *testing.T) {
	s := healthy("some-policy", 10_000)
	s.Endpoints[9_000].State = core.EndpointResuming
	s.Errors = make([]core.ErrorRecord, 500)
	body := get(t, serve(t, newFakeNode(s)))
	wantAll(t, body, "Showing 40 of 10,000 endpoints", "worker-9001", "1 endpoint without a working lane", "latest 20 of 500")
	if len(body) > 128<<10 {
		t.Errorf("the page has %d bytes", len(body))
	}
}
