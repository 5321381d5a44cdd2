// Package bare measures what the machine allows: loops on two cores that share
// memory, with no library, lock, framing or check. The two sides are threads of
// this process, which the caches treat as they would two processes.
package bare

import (
	"sync/atomic"
	"time"

	"github.com/wasmlane/wasmlane/bench/internal/stats"
)

// A word has its cache line, and the one that is fetched with it, to itself.
type word struct {
	atomic.Uint64
	_ [120]byte
}

func (w *word) await(least uint64) (got uint64) {
	for got < least {
		got = w.Load()
	}
	return got
}

// LineTime is the time that a cache line takes from one core to the other. Finding it takes about a millisecond.
func LineTime() (time.Duration, error) {
	line := new(word)
	nanos, err := bounce(line, line, time.Millisecond)
	return time.Duration(nanos), err
}

// Latency is the median of half a round trip of 8 bytes, with a line for each direction, in nanoseconds.
func Latency(d time.Duration) (float64, error) { return bounce(new(word), new(word), d) }

// stop is above every count.
const stop = 1 << 63

func bounce(out, back *word, d time.Duration) (float64, error) {
	const together, leastSamples = 32, 32 // The first keeps the clock out of the figure.
	var samples []float64
	err := onTwoCores(func() {
		defer out.Store(stop)
		count := uint64(1)
		for start, before := time.Now(), time.Duration(0); before < d || len(samples) < leastSamples; {
			for range together {
				out.Store(count)
				count = back.await(count+1) + 1
			}
			now := time.Since(start)
			samples, before = append(samples, float64(now-before)/2/together), now
		}
	}, func() {
		for count := out.await(1); count != stop; count = out.await(count + 2) {
			back.Store(count + 1)
		}
	})
	if err != nil {
		return 0, err
	}
	return stats.Median(samples), nil
}
