// Package metrics presents samples to Prometheus. docs/dashboard.md lists the metrics.
//
// No label names a peer, an endpoint or an error's text, so the number of series does
// not grow with them. A sample may come from another process, so even the labels
// that a node chooses are limited in number and length.
package metrics

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/wasmlane/wasmlane/core"
	"github.com/wasmlane/wasmlane/dashboard/internal/digest"
	"github.com/wasmlane/wasmlane/dashboard/internal/monitor"
	"github.com/wasmlane/wasmlane/sdk"
)

// maxSeries bounds the series of one metric of one node.
const maxSeries = 128

// Handler answers a scrape. The series of a job's nodes have the label "node", with the address.
func Handler(watcher monitor.Watcher) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		registry := prometheus.NewRegistry()
		registry.MustRegister(collector{watcher.After(time.Now())})
		promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(w, r)
	}
}

type collector struct{ round *monitor.Round }

// Describe is silent, which tells the registry that the metrics vary.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	for _, s := range c.round.Nodes {
		w := writer{out: out}
		if c.round.OfJob {
			w.node = prometheus.Labels{"node": strings.ToValidUTF8(s.Address, "?")}
		}
		up := w.metric("up", "1 if the node answers.")
		if s.Silence != nil || s.Taken.IsZero() {
			up(0)
			continue
		}
		up(1)
		w.endpoints(&s.Snapshot)
		w.traffic(&s.Snapshot.Totals)
		w.policy(&s.Snapshot)
		w.trouble(s)
	}
}

type writer struct {
	out  chan<- prometheus.Metric
	node prometheus.Labels
}

// metric returns a function that writes one series. A name that ends in _total is a counter's.
func (w writer) metric(name, help string, labels ...string) func(value float64, labelValues ...string) {
	desc, kind := prometheus.NewDesc("wasmlane_"+name, help, labels, w.node), prometheus.GaugeValue
	if strings.HasSuffix(name, "_total") {
		kind = prometheus.CounterValue
	}
	written := map[string]bool{}
	return func(value float64, labelValues ...string) {
		for i, text := range labelValues {
			labelValues[i] = fmt.Sprintf("%.100s", strings.ToValidUTF8(text, "?"))
		}
		// A repeated series would fail the whole scrape.
		if series := strings.Join(labelValues, "\xff"); !written[series] && len(written) < maxSeries {
			written[series] = true
			w.out <- prometheus.MustNewConstMetric(desc, kind, value, labelValues...)
		}
	}
}

func (w writer) endpoints(s *core.Snapshot) {
	w.metric("endpoints", "Endpoints now.")(float64(s.Totals.Endpoints))
	w.metric("endpoints_resuming", "Endpoints without a working lane.")(float64(s.Totals.Resuming))
	w.metric("endpoints_opened_total", "Endpoints that have opened.")(float64(s.Totals.Opened))
	w.metric("endpoints_closed_total", "Endpoints that have ended.")(float64(s.Totals.Closed))
	w.metric("plan_changes_total", "Plans put in force, each endpoint's first included.")(float64(s.Totals.PlanChanges))
	w.metric("calls_waiting", "Calls that sleep until a peer acts.")(float64(s.Totals.Waiting))
	used, limit := w.metric("budget_used", "Use of a node's budget.", "budget"), w.metric("budget_limit", "Limit of a node's budget.", "budget")
	for _, b := range s.Budgets {
		used(float64(b.Used), b.Name)
		limit(float64(b.Limit), b.Name)
	}
}

func (w writer) traffic(t *core.Totals) {
	messages := w.metric("messages_total", "Ordered messages of the protocol; a packed batch is one.", "direction")
	messages(float64(t.Messages.Sent), "sent")
	messages(float64(t.Messages.Received), "received")
	w.metric("payloads_sent_total", "Payloads that the program has sent.")(float64(t.Messages.PayloadsSent))
	bytes := w.metric("lane_bytes_total", "Bytes of frames, with their headers.", "lane", "kind", "direction")
	up := w.metric("lane_endpoints", "Endpoints on which a lane is up.", "lane", "kind")
	trip := w.metric("lane_round_trip_seconds", "Mean round trip of a lane's probes over those endpoints.", "lane", "kind")
	for _, lane := range t.Lanes {
		bytes(float64(lane.BytesSent), lane.Name, lane.Kind, "sent")
		bytes(float64(lane.BytesReceived), lane.Name, lane.Kind, "received")
		up(float64(lane.Up), lane.Name, lane.Kind)
		if lane.RoundTrip > 0 {
			trip(lane.RoundTrip.Seconds(), lane.Name, lane.Kind)
		}
	}
}

func (w writer) policy(s *core.Snapshot) {
	p := &s.Policy
	w.metric("policy_info", "The policy in force.", "name", "hash")(1, p.Name, p.Hash)
	w.metric("policy_swaps_total", "Modules put in force.")(float64(p.Swaps))
	w.metric("policy_calls_total", "Questions put to the policy in force.")(float64(p.Calls))
	w.metric("policy_failures_total", "Questions to the policy in force that another had to answer.")(float64(p.Failures))
	w.metric("policy_traps_total", "Calls of the policy in force that trapped or overran their budget.")(float64(p.Traps))
	w.metric("policy_seconds_total", "Time spent in the policy in force.")(p.Time.Seconds())
}

func (w writer) trouble(s *monitor.Sample) {
	t := &s.Snapshot.Totals
	w.metric("lane_failures_total", "Lanes that have gone down.")(float64(t.LaneFailures))
	errors := w.metric("errors_total", "Failures, by class.", "class")
	// A series that begins at zero lets rate() see the first failure.
	classes := []string{sdk.Temporary.String(), sdk.Refused.String(), sdk.Permanent.String(), sdk.OutcomeUnknown.String()}
	for _, class := range slices.AppendSeq(classes, maps.Keys(t.Errors)) {
		errors(float64(t.Errors[class]), class)
	}
	var tones [digest.Bad + 1]float64
	for _, g := range digest.Groups([]*monitor.Sample{s}) {
		tones[g.Tone]++
	}
	groups := w.metric("groups", "Groups of ranks that the node is in.", "state")
	groups(tones[digest.Good], "running")
	groups(tones[digest.Warn], "held_up")
	groups(tones[digest.Bad], "failed")
}
