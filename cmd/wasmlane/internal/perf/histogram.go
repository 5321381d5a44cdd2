package perf

import (
	"math"
	"math/bits"
	"sync/atomic"
	"time"
)

// precision is the number of a sample's bits that are kept after its leading one,
// which puts a quantile within 0.1% of the truth.
const precision = 9

// A histogram counts times in fixed memory. It works in picoseconds, because a
// batched message takes only a few nanoseconds. Any goroutine may record.
type histogram struct {
	counts [(64 - precision + 1) << precision]atomic.Uint64
}

// record adds one sample: elapsed divided among parts.
func (h *histogram) record(elapsed time.Duration, parts int) {
	ps := uint64(elapsed) * 1000 / uint64(parts)
	shift := max(bits.Len64(ps)-precision-1, 0)
	h.counts[shift<<precision+int(ps>>shift)].Add(1)
}

// micros returns the q-quantile in microseconds, or 0 if there are no samples.
func (h *histogram) micros(q float64) float64 {
	var total, seen uint64
	for i := range &h.counts {
		total += h.counts[i].Load()
	}
	rank := uint64(math.Ceil(q * float64(total)))
	for i := range &h.counts {
		if seen += h.counts[i].Load(); seen >= rank {
			shift := max(i>>precision-1, 0)
			middle := uint64(i-shift<<precision)<<shift + 1<<shift>>1
			return float64(middle) / 1e6
		}
	}
	return 0
}
