package main

import (
	"bufio"
	"context"
	"io"
	"math/bits"
	"slices"
	"strings"
	"testing"
	"time"
)

// setFlag changes a flag for one test.
func setFlag[T any](t *testing.T, flag *T, value T) {
	before := *flag
	*flag = value
	t.Cleanup(func() { *flag = before })
}

func TestDrawSizes(t *testing.T) {
	all, err := drawSizes("", 1)
	if err != nil || len(all) != 28 {
		t.Fatalf("got %v, %v", all, err)
	}
	for i, size := range all {
		if bits.Len(uint(size)) != i+1 {
			t.Errorf("size %d is %d", i, size)
		}
	}
	if other, _ := drawSizes("", 2); slices.Equal(all, other) {
		t.Error("another seed drew the same sizes")
	}
	for span, want := range map[string][]int{" 1K - 64KiB\n": all[10:16], "5000": {5000}} {
		if got, err := drawSizes(span, 1); err != nil || !slices.Equal(got, want) {
			t.Errorf("%q: got %v, %v; want %v", span, got, err, want)
		}
	}
	for _, span := range []string{"0-8", "8-1", "1-1g", "big"} {
		if _, err := drawSizes(span, 1); err == nil {
			t.Errorf("%q was accepted", span)
		}
	}
}

func TestMeterPairsRunsInOnePlacement(t *testing.T) {
	setFlag(t, rounds, 1)
	for name, c := range map[string]struct {
		lines []time.Duration
		want  placement
		// Each run's figure is its number.
		ours, peer []float64
	}{
		"steady":             {[]time.Duration{60, 60, 60}, near, []float64{1}, []float64{2}},
		"a move in a run":    {[]time.Duration{60, 60, 260, 260, 260}, far, []float64{3}, []float64{4}},
		"a move and back":    {[]time.Duration{60, 60, 260, 60, 60}, near, []float64{1}, []float64{4}},
		"a move in each run": {[]time.Duration{60, 260, 60, 260, 60, 260, 60}, moved, []float64{1, 3, 4, 5, 6}, []float64{2}},
	} {
		runs := 0
		m := newMeter(func(context.Context, contender, setting) (runner, error) {
			return func(context.Context) (sample, error) {
				runs++
				return sample{medianMicros: float64(runs)}, nil
			}, nil
		})
		m.lineTime = func() (time.Duration, error) { return c.lines[runs], nil }
		got, err := m.measure(t.Context(), compare("shm", "am_lat", 8, latency, ucx("-t a"), 1))
		if err != nil || len(got) != 1 || got[0].placement != c.want || !slices.Equal(got[0].ours, c.ours) || !slices.Equal(got[0].peer, c.peer) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestSweepListsGapsAndCliffs(t *testing.T) {
	point := func(size int, p placement, ours, peer float64) result {
		return result{compare("shm", "tag_bw", size, bandwidth, ucx("-t a"), 1)[0], p, []float64{ours}, []float64{peer}, []float64{60}}
	}
	var report strings.Builder
	printSweep(&report, []result{point(100, near, 8, 10), point(200, near, 4, 8), point(400, far, 1, 1), point(800, moved, 1, 100)})
	for _, want := range []string{
		"| shm tag_bw | 800 | moved | 1 GiB/s | 100 GiB/s | (1/100×) |  |  |",
		"worst first: 2\n\n- 0.50× shm tag_bw at 200 B (near)",
		"above: 1\n\n- 2.00× shm tag_bw (near): 8 GiB/s at 100 B, 4 GiB/s at 200 B",
	} {
		if !strings.Contains(report.String(), want) {
			t.Errorf("no\n%s\nin%s", want, &report)
		}
	}
}

func TestResidentUCXTakesItsCountFromTheLatestRun(t *testing.T) {
	setFlag(t, runLength, time.Second)
	var told strings.Builder
	r := &resident{inputs: []io.Writer{&told}, latest: map[string]pace{}, results: bufio.NewReader(strings.NewReader(
		"stdin,iterations,50.0_percentile_lat,overall_lat,overall_mr\ntest, 2000,1.0,20.0,50000\nUCX WARN a, b\ntest, 50000,1.0,25.0,40000\n"))}
	got, err := r.runUCX(ucx("A=b -t tag_bw -O 32"), setting{metric: bandwidth, size: 8})
	const want = "test -t tag_bw -O 32 -s 8 -n 2000 -w 200\ntest -t tag_bw -O 32 -s 8 -n 50000 -w 5000\n"
	if err != nil || got.messagesPerSecond != 40000 || told.String() != want {
		t.Errorf("got %v, %v after\n%s", got, err, &told)
	}
}
