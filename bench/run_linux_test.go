package main

import (
	"math"
	"testing"
	"time"

	"github.com/wasmlane/wasmlane/bench/internal/costs"
)

// These tests show that each measurement can be made. They judge no figure.

func TestBaselinesRun(t *testing.T) {
	*runLength = 20 * time.Millisecond
	for test, m := range map[string]*metric{"socket_lat": latency, "socket_bw": bandwidth, "grpc_lat": latency} {
		run, err := afresh(t.Context(), inGo(test), setting{metric: m, size: 64})
		if err != nil {
			t.Fatal(err)
		}
		if got, err := run(t.Context()); err != nil || m.of(got, 64) <= 0 {
			t.Errorf("%s: got %v, %v", test, got, err)
		}
	}
}

func TestCostsRun(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	if err := useNewKey(); err != nil {
		t.Fatal(err)
	}
	for _, c := range costs.All {
		t.Run(c.Name, func(t *testing.T) {
			figures, err := c.Measure(t.Context(), costs.Effort{Rounds: 1, Run: 10 * time.Millisecond, Endpoints: 5, Tags: 100, Swaps: 5, Ranks: 3})
			if err != nil || len(figures) == 0 {
				t.Fatalf("got %v, %v", figures, err)
			}
			for _, f := range figures {
				if math.IsNaN(f.Value) || math.IsInf(f.Value, 0) {
					t.Errorf("got %+v", f)
				}
			}
		})
	}
}
