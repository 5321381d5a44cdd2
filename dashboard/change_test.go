package dashboard_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/wasmlane/wasmlane/dashboard"
	"github.com/wasmlane/wasmlane/plugins"
	"github.com/wasmlane/wasmlane/plugins/stock"
)

// post returns the status and the body of the answer to a change. edits alter the request.
func post(h http.Handler, target string, body io.Reader, edits ...func(*http.Request)) string {
	request := httptest.NewRequest(http.MethodPost, "http://localhost/api/policy/"+target, body)
	request.Header.Set("Authorization", "Bearer "+secret)
	request.Header.Set("Wasmlane-Admin-Token", url.PathEscape(adminToken))
	for _, edit := range edits {
		edit(request)
	}
	response := httptest.NewRecorder()
	h.ServeHTTP(response, request)
	return fmt.Sprint(response.Code, " ", response.Body)
}

func header(name, value string) func(*http.Request) {
	return func(r *http.Request) { r.Header.Set(name, value) }
}

// eachKind runs a test on a node's own dashboard and on a job's. query names the node.
func eachKind(t *testing.T, test func(t *testing.T, h http.Handler, query string, history func() int)) {
	for _, kind := range []string{"node", "job"} {
		t.Run(kind, func(t *testing.T) {
			node, address := openNode(t, "store")
			h, query := dashboard.New(node, dashboard.WithToken(secret), dashboard.WithAdminToken(adminToken+"\n")), "?"
			if kind == "job" {
				via, _ := openNode(t, "viewer")
				var err error
				if h, err = dashboard.NewJob(via, []string{address}, dashboard.WithToken(secret)); err != nil {
					t.Fatal(err)
				}
				query = "?node=" + address
			}
			defer h.Close()
			test(t, h, query, func() int { return len(node.Snapshot().Rollout.History) })
		})
	}
}

func TestChangesByAPI(t *testing.T) {
	wasm := stockWasm(t, stock.PreferTCP)
	eachKind(t, func(t *testing.T, h http.Handler, query string, _ func() int) {
		wantAll(t, post(h, "promote"+query, nil), "422 ")
		wantAll(t, post(h, "load"+query, strings.NewReader("no module")), "422 ", "WebAssembly")
		wantAll(t, post(h, "load"+query+"&shadow=TRUE", bytes.NewReader(wasm)), "200 ", `"policy":{"name":"built-in"`, `"outcome":"shadow"`)
		wantAll(t, post(h, "load"+query+"&canary=+25%25", bytes.NewReader(wasm)), "200 ", `"canary":25`)
		wantAll(t, post(h, "promote"+query, nil), `200 {"node":"store","policy":{"name":"prefer-tcp"`)
		wantAll(t, post(h, "rollback"+query, nil), `200 {"node":"store","policy":{"name":"built-in"`)
	})
}

func TestChangesNeedTheirOwnRight(t *testing.T) {
	wasm := stockWasm(t, stock.PreferTCP)
	eachKind(t, func(t *testing.T, h http.Handler, query string, history func() int) {
		for _, action := range []string{"load", "promote", "rollback"} {
			for _, c := range []struct {
				edit func(*http.Request)
				want string
			}{
				{header("Wasmlane-Admin-Token", ""), "403 A change needs"},
				{header("Wasmlane-Admin-Token", secret), "403 "},
				{header("Authorization", "Bearer "+adminToken), "401 "},
				{header("Origin", "http://other.example"), "403 Origin"},
				{func(r *http.Request) { r.Host = "other.example" }, "403 Host"},
				{func(r *http.Request) { r.Method = http.MethodGet }, "404 "},
				{func(r *http.Request) { r.Method = http.MethodOptions }, "405 "},
				{func(r *http.Request) { r.URL.RawQuery = "node=127.0.0.1:1" }, "404 No such node"},
			} {
				if got := post(h, action+query, bytes.NewReader(wasm), c.edit); !strings.HasPrefix(got, c.want) {
					t.Errorf("%s gave %.200q, want %q", action, got, c.want)
				}
			}
		}
		for terms, want := range map[string]string{
			"&shadwo=true": "no option", "&shadow=perhaps": "true or false", "&canary=": "percentage", "&canary=150": "100",
			"&canary=5&canary=50": "twice", "&param=novalue": "NAME=VALUE", "&shadow=true;": "malformed",
		} {
			wantAll(t, post(h, "load"+query+terms, bytes.NewReader(wasm)), "400 ", want)
		}
		tooLarge := make([]byte, plugins.MaxModule+1)
		wantAll(t, post(h, "load"+query, bytes.NewReader(tooLarge)), "413 ")
		wantAll(t, post(h, "load"+query, io.MultiReader(bytes.NewReader(tooLarge))), "413 ") // Of unknown length.
		if n := history(); n != 0 {
			t.Errorf("%d changes reached the node", n)
		}
	})
}

func TestDashboardOnlyReadsWithoutAGoodAdminToken(t *testing.T) {
	node, _ := openNode(t, "store")
	for token, cause := range map[string]string{"": "WithAdminToken", "short": "16 characters", secret: "must differ"} {
		options := []dashboard.Option{dashboard.WithToken(secret), dashboard.WithAdminToken(token)}
		wantAll(t, post(dashboard.New(node, options...), "rollback", nil, header("Wasmlane-Admin-Token", secret)), "403 ", cause)
		if _, err := dashboard.Serve(t.Context(), node, options...); (err == nil) != (token == "") {
			t.Errorf("Serve with the admin token %q gave %v", token, err)
		}
	}
}
