package dashboard_test

import (
	"cmp"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/wasmlane/wasmlane/dashboard"
)

const secret = "a-token-for-tests"

// ask calls the handler directly, so the hosts named here are never contacted.
func ask(h http.Handler, host, target, header, value string) *httptest.ResponseRecorder {
	request := httptest.NewRequest(http.MethodGet, target, nil)
	request.Host = cmp.Or(host, "127.0.0.1:7500")
	if header != "" {
		request.Header.Set(header, value)
	}
	response := httptest.NewRecorder()
	h.ServeHTTP(response, request)
	return response
}

func TestOnlyAssetsAnswerWithoutTheToken(t *testing.T) {
	node := newFakeNode(healthy("some-policy", 1))
	h := dashboard.New(node, dashboard.WithToken(secret))
	for _, path := range []string{"/", "/endpoints", "/endpoint", "/errors", "/policies", "/groups", "/node", "/feed", "/metrics",
		"/api/snapshot", "/api/nodes", "/api/groups", "/api/errors", "/api/policy", "/api/policy/load", "/api/endpoints", "/api/endpoints/1",
		"/unknown", "/static/", "/static/../api/snapshot", "/static/..%2fapi%2fsnapshot"} {
		for _, token := range []string{"", "wrong", secret[:len(secret)-1], secret + "x", strings.ToUpper(secret)} {
			inQuery, inHeader := ask(h, "", path+"?token="+token, "", ""), ask(h, "", path, "Authorization", "Bearer "+token)
			if inQuery.Code != http.StatusUnauthorized || inHeader.Code != http.StatusUnauthorized {
				t.Errorf("%s with token %q gave %d and %d", path, token, inQuery.Code, inHeader.Code)
			}
		}
	}
	if code := ask(h, "", "/static/live.js", "", "").Code; code != http.StatusOK {
		t.Errorf("an asset gave %d", code)
	}
	if node.asked() != 0 {
		t.Error("a request without the token cost the node a snapshot")
	}
	if code := ask(h, "", "/api/snapshot", "Authorization", "bearer "+secret).Code; code != http.StatusOK {
		t.Errorf("the right token gave %d", code)
	}
}

func TestTokenSetting(t *testing.T) {
	token := func(options ...dashboard.Option) string { return dashboard.New(&fakeNode{}, options...).Token() }
	if got := token(dashboard.WithToken(" " + secret + "\n")); got != secret {
		t.Errorf("a token read from a file became %q", got)
	}
	if usual, blank := token(), token(dashboard.WithToken(" \n")); len(usual) < 26 || len(blank) < 26 || usual == blank {
		t.Errorf("the random tokens are %q and %q", usual, blank)
	}
}

func TestHostAndOrigin(t *testing.T) {
	h := dashboard.New(&fakeNode{}, dashboard.WithToken(secret),
		dashboard.WithHosts(" Ops.Example\n", "https://proxy.example:8443/lanes/", "192.0.2.7:80", "2001:DB8:0::1", ""))
	for _, c := range []struct {
		host, origin string
		refusal      string
	}{
		{"127.0.0.1:7500", "", ""},
		{"localhost:9999", "http://localhost:9999", ""}, // Through a tunnel.
		{"[::1]:9999", "http://[::1]:9999", ""},
		{"LOCALHOST.", "", ""},
		{"ops.example:8080", "http://ops.example:8080", ""},
		{"proxy.example", "https://proxy.example", ""},
		{"192.0.2.7:8080", "", ""},
		{"[2001:db8::1]:8080", "", ""},
		{"other.example:7500", "", "WithHosts"},
		{"other.example:7500", "http://other.example:7500", "WithHosts"},
		{"localhost.other.example", "", "WithHosts"},
		{"127.0.0.1.other.example", "", "WithHosts"},
		{"192.0.2.8", "", "WithHosts"},
		{":7500", "", "WithHosts"},
		{"localhost:7500", "http://other.example", "Origin"},
		{"localhost:7500", "http://localhost:3000", "Origin"},
		{"localhost:7500", "null", "Origin"},
	} {
		// A feed that is let through then complains that this is no websocket.
		for path, allowed := range map[string]int{"/static/live.js": http.StatusOK, "/feed": http.StatusBadRequest} {
			want := http.StatusForbidden
			if c.refusal == "" {
				want = allowed
			}
			got := ask(h, c.host, path+"?token="+secret, "Origin", c.origin)
			if got.Code != want || !strings.Contains(got.Body.String(), c.refusal) {
				t.Errorf("%s with Host %q and Origin %q gave %d, want %d: %.200s", path, c.host, c.origin, got.Code, want, got.Body)
			}
		}
	}
}

func TestPageKeepsItsToken(t *testing.T) {
	h := dashboard.New(&fakeNode{}, dashboard.WithToken(secret))
	wantAll(t, ask(h, "", "/?token="+secret, "", "").Body.String(), `href="errors?token=`+secret)
	// A proxy may add the token for users who are not to learn it.
	page := ask(h, "", "/", "Authorization", "Bearer "+secret)
	wantAll(t, page.Header().Get("Referrer-Policy"), "no-referrer")
	wantAll(t, page.Header().Get("Cache-Control"), "no-store")
	policy := page.Header().Get("Content-Security-Policy")
	wantAll(t, policy, "default-src 'none'", "frame-ancestors 'none'")
	if strings.Contains(policy, "unsafe") {
		t.Errorf("the content security policy is %q", policy)
	}
	if page.Code != http.StatusOK || strings.Contains(page.Body.String(), secret) || page.Header().Get("Set-Cookie") != "" {
		t.Errorf("status %d; a token from a header must be in neither the page nor a cookie", page.Code)
	}
}
