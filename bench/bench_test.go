package main

import (
	"strings"
	"testing"
)

func TestTableJudgesMedians(t *testing.T) {
	var table strings.Builder
	printTable(&table, []result{
		{row{name: "quick", metric: latency, size: 8, ucx: "-t a", target: 1}, []float64{1, 9, 2}, []float64{3, 3, 3}},
		{row{name: "close", metric: rate, size: 8, ucx: "-t b", target: 2}, []float64{1999}, []float64{1000}},
		{row{name: "shown", metric: rate, size: 8, ucx: "-t c"}, []float64{1, 3}, []float64{4, 4}},
	})
	for _, want := range []string{
		"| quick, 8 B | 2.000 µs | 3.000 µs | `-t a` | 1.50× | 1× | 400%, 0% | met |",
		"| close, 8 B | 1999.000 M/s | 1000.000 M/s | `-t b` | 1.99× | 2× | 0%, 0% | missed |",
		"| shown, 8 B | 2.000 M/s | 4.000 M/s | `-t c` | 0.50× | none | 100%, 0% |  |",
	} {
		if !strings.Contains(table.String(), want) {
			t.Errorf("no row\n%s\nin%s", want, &table)
		}
	}
}

func TestParseUCX(t *testing.T) {
	const heading = "iterations,50.0_percentile_lat,avg_lat,overall_lat,avg_bw,overall_bw,avg_mr,overall_mr\n"
	got, err := parseUCX(heading + "UCX WARN one, two\n100000,0.040,0.055,0.056,138.11,138.12,18102304,18102305\n")
	if want := (sample{0.040, 18102305}); err != nil || got != want {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
	if _, err := parseUCX(heading); err == nil {
		t.Error("output with no result was accepted")
	}
}

func TestParseOursChecksTheLane(t *testing.T) {
	line := []byte(`{"lane":"tcp","p50_us":4.5,"msgs_per_s":100}`)
	if got, err := parseOurs(line, "tcp"); err != nil || got != (sample{4.5, 100}) {
		t.Errorf("got %v, %v", got, err)
	}
	if _, err := parseOurs(line, "shm"); err == nil {
		t.Error("a tcp figure was accepted for an shm row")
	}
}

func TestChoose(t *testing.T) {
	if chosen, err := choose("SHM rate"); err != nil || len(chosen) != 2 {
		t.Errorf("got %d rows, %v; want the 2 shm rates", len(chosen), err)
	}
	for _, filter := range []string{"no such row", "("} {
		if _, err := choose(filter); err == nil {
			t.Errorf("filter %q was accepted", filter)
		}
	}
}
