package view

import (
	"fmt"
	"slices"
	"testing"
	"time"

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
		"{any up to 8200\u00a0B eager [{shm }]}",
		"{any 8200\u00a0B to 1\u00a0MiB rendezvous [{shm 75%} {tcp 25%}]}",
		"{any over 1\u00a0MiB rendezvous [{shm }]}",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestChartsShowALaneChange(t *testing.T) {
	shm, tcp := monitor.Lane{Name: "shm"}, monitor.Lane{Name: "tcp"}
	s := &monitor.Sample{Taken: time.Unix(60, 0), History: []monitor.Span{
		{From: time.Unix(-1, 0), To: time.Unix(30, 0), Lanes: map[monitor.Lane]monitor.Rate{shm: {Sent: 1 << 30}}},
		{From: time.Unix(30, 0), To: time.Unix(60, 0), Lanes: map[monitor.Lane]monitor.Rate{tcp: {Sent: 512, Received: 256}}, Swapped: true},
	}}
	charts, _ := chartsOf(s)
	want := []chart{
		{lane: shm, top: 1 << 30, line: "M0 0H600V100H1200", area: "M0 0H600V100H1200V100H0"},
		{lane: tcp, top: 1024, line: "M0 100H600V25H1200", area: "M0 100H600V25H1200V100H0", now: monitor.Rate{Sent: 512, Received: 256}, busy: true},
	}
	if !slices.Equal(charts, want) {
		t.Errorf("got  %+v\nwant %+v", charts, want)
	}
	if marks := swapMarks(s); marks != "M900 0V100" {
		t.Errorf("the swap is marked at %q", marks)
	}
}

func TestTroubleAndTrafficKeepTheirRows(t *testing.T) {
	s := &monitor.Sample{}
	for id := range uint64(1000) {
		s.Snapshot.Endpoints = append(s.Snapshot.Endpoints, core.EndpointSnapshot{
			ID: id, State: core.EndpointOpen, Lanes: []core.LaneSnapshot{{State: core.LaneUp}},
		})
		s.Rates = append(s.Rates, make([]monitor.Rate, 1))
	}
	s.Snapshot.Endpoints[0].State = core.EndpointClosed
	s.Rates[700][0].Received = 1
	s.Snapshot.Endpoints[800].Lanes[0].State = core.LaneDown
	s.Snapshot.Endpoints[900].State = core.EndpointResuming

	shown := shownEndpoints(s)
	if len(shown) != maxEndpoints || shown[0] != 1 || !slices.Equal(shown[maxEndpoints-3:], []int{700, 800, 900}) {
		t.Errorf("shown: %v", shown)
	}
	want := health{"bad", "1 endpoint without a working lane · 1 lane down · 998 endpoints open"}
	if got := healthOf(&s.Snapshot); got != want {
		t.Errorf("health: %v", got)
	}
}

func TestRoundTrip(t *testing.T) {
	for d, want := range map[time.Duration]string{0: "–", 270: "270 ns", 12_345: "12.3 µs", 1500 * time.Millisecond: "1.5 s"} {
		if got := roundTrip(d); got != want {
			t.Errorf("%d ns reads %q, want %q", d, got, want)
		}
	}
}
