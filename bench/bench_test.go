package main

import (
	"strings"
	"testing"

	"github.com/wasmlane/wasmlane/bench/internal/costs"
	"github.com/wasmlane/wasmlane/bench/internal/role"
)

func TestMain(m *testing.M) {
	role.Play(roles)
	m.Run()
}

func TestTableJudgesMedians(t *testing.T) {
	var table strings.Builder
	printTable(&table, []result{
		{compare("shm", "quick", 8, latency, ucx("-t a"), 1)[0], near, []float64{1, 9, 2}, []float64{3, 3, 3}, []float64{60}},
		{compare("shm", "close", kib, rate, inGo("b"), 2)[0], near, []float64{1999}, []float64{1000}, []float64{60}},
		{compare("tcp", "shown", 8, rate, ucx("-t c"), 1).with("--cold")[1], near, []float64{1, 3}, []float64{4, 4}, []float64{60}},
	})
	costs.Print(&table, []costs.Figure{{Name: "low", Value: 0.5, Target: 1, Unit: " ms"}, {Name: "high", Value: 1, Target: 1}})
	for _, want := range []string{
		"| shm quick 8 B | 2.000 µs | 3.000 µs | UCX `-t a` | 1.50× | 1× | 400%, 0% | near, 60 ns | 3, 3 | met |",
		"| shm close 1 KiB | 1999.000 M/s | 1000.000 M/s | Go `b` | 1.99× | 2× | 0%, 0% | near, 60 ns | 1, 1 | missed |",
		"| tcp shown 8 B, ours --cold | 2.000 M/s | 4.000 M/s | UCX `-t c` | 0.50× | none | 100%, 0% | near, 60 ns | 2, 2 |  |",
		"| low | 0.500 ms | under 1 ms |  | met |",
		"| high | 1.000 | under 1 |  | missed |",
	} {
		if !strings.Contains(table.String(), want) {
			t.Errorf("no row\n%s\nin%s", want, &table)
		}
	}
}

func TestParseUCX(t *testing.T) {
	const heading = "iterations,50.0_percentile_lat,avg_lat,overall_lat,avg_bw,overall_bw,avg_mr,overall_mr\n"
	got, err := parseUCX(heading + "UCX WARN one, two\n100000,0.040,0.055,0.056,138.11,138.12,18102304,18102305\n")
	if want := (sample{medianMicros: 0.040, messagesPerSecond: 18102305}); err != nil || got != want {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
	if got, err := parseUCX(heading + "2,9.0,400000.000,400000.000,500.00,500.00,2,2\n"); err != nil || got.messagesPerSecond != 2.5 {
		t.Errorf("got %v, %v; want 2.5 messages a second", got, err)
	}
	if _, err := parseUCX(heading); err == nil {
		t.Error("output with no result was accepted")
	}
}

func TestParseJSONChecksTheLane(t *testing.T) {
	line := []byte(`{"lane":"tcp","p50_us":4.5,"msgs_per_s":100}`)
	if got, err := parseJSON(line, "tcp"); err != nil || got != (sample{medianMicros: 4.5, messagesPerSecond: 100}) {
		t.Errorf("got %v, %v", got, err)
	}
	if _, err := parseJSON(line, "shm"); err == nil {
		t.Error("a tcp figure was accepted for an shm row")
	}
}

func TestChoose(t *testing.T) {
	if groups, experiments, err := choose("peers", "SHM am_bw"); err != nil || len(groups) != 2 || len(experiments) != 0 {
		t.Errorf("got %v, %v, %v; want the 2 shm rates", groups, experiments, err)
	}
	if groups, experiments, err := choose("all", "idle node|senders 64"); err != nil || len(groups) != 2 || len(groups[0]) != 1 || len(experiments) != 1 {
		t.Errorf("got %v, %v, %v; want a row for each lane and one experiment", groups, experiments, err)
	}
	for _, filter := range []string{"no such row", "("} {
		if _, _, err := choose("all", filter); err == nil {
			t.Errorf("filter %q was accepted", filter)
		}
	}
}
