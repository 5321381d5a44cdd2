package dashboard_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"
	"go.uber.org/goleak"

	"github.com/wasmlane/wasmlane/core"
	"github.com/wasmlane/wasmlane/dashboard"
)

func getJSON[T any](t *testing.T, address string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(get(t, address)), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

func TestAPI(t *testing.T) {
	t.Parallel()
	page := serve(t, newFakeNode(failing()))
	for path, texts := range map[string][]string{
		"api/nodes":                       {`"name":"store-1","tone":"bad","text":"1 endpoint without a working lane`},
		"api/endpoints?state=trouble":     {`{"total":40,"matched":2,"page":1,"pages":1,"endpoints":[{"id":1,`, `"bytes_per_second":{"sent":0,"received":0},"tone":"bad"`},
		"api/endpoints?q=RACK%3Dr7":       {`"matched":1,`},
		"api/endpoints?lane=verbs&page=7": {`"matched":11,"page":1`},
		"api/endpoints?q=nobody":          {`"endpoints":[]`},
		"api/endpoints/1":                 {`"timeline":[{`, "credit for messages"},
		"api/errors":                      {`"retry":"retry after 800ms`},
		"api/policy":                      {`"traps":2`, `"differed":1`},
		"api/groups":                      {`"name":"world","tone":"warn"`, `"blamed":[1]`, `"holds_up":[0]`},
	} {
		wantAll(t, get(t, beside(page, path)), texts...)
	}
}

// A large node is sampled without the costly parts of its endpoints, which must still come when asked for.
func TestLargeRealNodeGivesDetails(t *testing.T) {
	t.Parallel()
	const endpoints = 30
	store, address := openNode(t, "store")
	client, _ := openNode(t, "client")
	for range endpoints {
		dial(t, client, address)
	}
	job, err := dashboard.ServeJob(t.Context(), client, []string{address})
	if err != nil {
		t.Fatal(err)
	}
	id := store.Endpoints()[endpoints/2].ID()
	for _, page := range []string{serve(t, store), job + "&node=" + address} {
		if e := getJSON[core.EndpointSnapshot](t, beside(page, fmt.Sprint("api/endpoints/", id))); len(e.Budgets) == 0 {
			t.Errorf("one endpoint came as %+v", e)
		}
		wantAll(t, get(t, beside(page, fmt.Sprint("endpoint?id=", id))), "replay")
		if list := get(t, beside(page, "api/endpoints?sort=id")); strings.Count(list, `"replay"`) > 1 {
			t.Error("endpoints that nobody asked about were sampled in full")
		}
		if all := get(t, beside(page, "api/snapshot")); strings.Count(all, `"name":"replay"`) < endpoints {
			t.Errorf("api/snapshot has the budgets of %d endpoints", strings.Count(all, `"name":"replay"`))
		}
	}
}

func TestMetricsOfARealNode(t *testing.T) {
	store, address := openNode(t, "store")
	store.Handle(1, func(core.Message) {})
	client, _ := openNode(t, "client")
	endpoint := dial(t, client, address)
	for range 7 {
		if err := endpoint.Send(t.Context(), 1, nil, make([]byte, 100)); err != nil {
			t.Fatal(err)
		}
	}
	if err := endpoint.Close(); err != nil {
		t.Fatal(err)
	}
	metrics := get(t, beside(serve(t, client), "metrics"))
	wantAll(t, metrics, "\nwasmlane_up 1\n", "\nwasmlane_payloads_sent_total 7\n", "\nwasmlane_endpoints_opened_total 1\n",
		`wasmlane_lane_bytes_total{direction="sent",kind=`, `wasmlane_errors_total{class="permanent"} 0`, `wasmlane_policy_info{hash="",name="built-in"} 1`)
	if problems, err := promlint.New(strings.NewReader(metrics)).Lint(); err != nil || len(problems) > 0 {
		t.Errorf("Prometheus finds %v, %v", problems, err)
	}
}

func TestMetricsAreBounded(t *testing.T) {
	lines := func(s core.Snapshot) int {
		return strings.Count(get(t, beside(serve(t, newFakeNode(s)), "metrics")), "\n")
	}
	if one, many := lines(healthy("some-policy", 1)), lines(healthy("some-policy", 1000)); one != many {
		t.Errorf("one endpoint gives %d lines, and many give %d", one, many)
	}
	odd := saying("\xff\n\"" + strings.Repeat("x", 1000))
	for i := range 10_000 {
		odd.Totals.Lanes = append(odd.Totals.Lanes, core.LaneTotals{Name: fmt.Sprint(i)})
	}
	if n := lines(odd); n > 500 {
		t.Errorf("a node with odd lanes gives %d lines", n)
	}
}

func TestCloseEndsTheSampling(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	node := &fakeNode{}
	h := dashboard.New(node, dashboard.WithHistory())
	defer h.Close()
	for start := time.Now(); node.asked() == 0; time.Sleep(time.Millisecond) {
		if time.Since(start) > time.Minute {
			t.Fatal("no snapshot was taken for the history")
		}
	}
}
