package perf

import (
	"math"
	"testing"
	"time"
)

func TestHistogramQuantiles(t *testing.T) {
	for _, unit := range []time.Duration{time.Nanosecond, time.Microsecond, time.Second} {
		h := new(histogram)
		for i := range time.Duration(1000) {
			h.record((i+1)*unit, 4)
		}
		for q, rank := range map[float64]float64{0.5: 500, 0.99: 990} {
			if got, want := h.micros(q), rank*float64(unit)/4/1000; math.Abs(got/want-1) > 0.001 {
				t.Errorf("steps of %v: quantile %v is %v µs, want %v", unit, q, got, want)
			}
		}
	}
}
