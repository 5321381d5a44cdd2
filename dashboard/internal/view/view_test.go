package view

import (
	"fmt"
	"net/url"
	"slices"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/wasmlane/wasmlane/core"
	"github.com/wasmlane/wasmlane/dashboard/internal/monitor"
	"github.com/wasmlane/wasmlane/sdk"
)

func TestSizeRanges(t *testing.T) {
	var got []string
	for _, r := range sizeRanges(sdk.Plan{Ordered: "shm", Rules: []sdk.Rule{
		{Op: sdk.OpPut, UpTo: sdk.AnySize, Protocol: sdk.Rendezvous, Bulk: []sdk.Share{{Lane: "tcp", Weight: 5}}},
		{UpTo: 8200, Protocol: sdk.Eager},
		{UpTo: 8192, Protocol: sdk.Rendezvous},              // Never matches.
		{Op: sdk.OpTag, UpTo: 64, Protocol: sdk.Rendezvous}, // Nor this.
		{Op: sdk.OpPut, UpTo: 1 << 15, Protocol: sdk.Eager}, // Nor this.
		{UpTo: 1 << 20, Protocol: sdk.Rendezvous, Bulk: []sdk.Share{{Lane: "shm", Weight: 3}, {Lane: "tcp", Weight: 1}}},
		{UpTo: sdk.AnySize, Protocol: sdk.Rendezvous},
	}}) {
		got = append(got, fmt.Sprint(r))
	}
	want := []string{
		"{put any size rendezvous [{tcp }]}",
		"{others up to 8200\u00a0B eager [{shm }]}",
		"{others 8200\u00a0B to 1\u00a0MiB rendezvous [{shm 75%} {tcp 25%}]}",
		"{others over 1\u00a0MiB rendezvous [{shm }]}",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestChartsShowALaneChangeAndAGap(t *testing.T) {
	span := func(from, to int64, lane string, sent float64) monitor.Span {
		return monitor.Span{From: time.Unix(from, 0), To: time.Unix(to, 0), Lanes: []monitor.Lane{{Name: lane, Bytes: monitor.Rate{Sent: sent}}}}
	}
	node := &monitor.Sample{History: []monitor.Span{
		span(-5, 1, "shm", 4096), span(1, 2, "shm", 0), // One step holds the mean of these.
		span(4, 6, "shm", 1024), span(6, 7, "tcp", 512),
	}}
	node.History[3].Swapped = true
	axis := timeAxis{start: time.Unix(0, 0), step: 2 * time.Second, steps: 4}
	c := chartOf(throughput, axis, []*monitor.Sample{node, node})
	shm, tcp := c.series[0], c.series[1]
	line, area := c.paths(shm)
	got := fmt.Sprintln(c.edge, shm.now, tcp.now, line, area, c.readings(tcp), swapMarks(axis, node.History))
	if want := "4096 0 1024 M0 0H300M600 50H900 M0 0H300V100H0M600 50H900V100H600 |||1\u00a0KiB/s M975 0V100\n"; got != want {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestFormats(t *testing.T) {
	got := []string{duration(0), duration(270), duration(12_345), duration(1500 * time.Millisecond), perSecond(0.25), perSecond(999), perSecond(1_250_000)}
	if want := []string{"–", "270 ns", "12.3 µs", "1.5 s", "0.25/s", "999/s", "1.25 M/s"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func FuzzRequest(f *testing.F) {
	f.Add("endpoints", "q=a+b&sort=-peer&page=9223372036854775807&state=BUSY&lane=shm")
	f.Add("endpoint", "id=1&node=x")
	f.Add("", "range=5m&token=%22")
	round := &monitor.Round{Nodes: []*monitor.Sample{{Taken: time.Now(), Rates: make([][]monitor.Rate, 1)}}}
	round.Nodes[0].Snapshot.Endpoints = []core.EndpointSnapshot{{ID: 1}}
	f.Fuzz(func(t *testing.T, page, rawQuery string) {
		query, _ := url.ParseQuery(rawQuery)
		if r, err := ParseRequest(page, query, ""); err == nil {
			if html, err := r.Render(round); err != nil || !utf8.Valid(html) {
				t.Errorf("got %q, %v", html, err)
			}
		}
	})
}
