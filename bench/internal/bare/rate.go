package bare

import (
	"fmt"
	"time"
)

// Rate is how many messages of 8 bytes a second go through a ring whose writer publishes
// after each batch. The reader checks every one, and has them all before the clock stops.
func Rate(d time.Duration, batch uint64) (float64, error) {
	const slots, stretch = 1 << 12, 1 << 10
	ring := new(struct {
		written, read word
		messages      [slots]uint64
	})
	var sent, wrong uint64
	var elapsed time.Duration
	err := onTwoCores(func() {
		start, count, read := time.Now(), uint64(0), uint64(0)
		for time.Since(start) < d {
			for range stretch {
				if count+batch > read+slots {
					read = ring.read.await(count + batch - slots)
				}
				for range batch {
					ring.messages[count%slots] = count
					count++
				}
				ring.written.Store(count)
			}
		}
		ring.read.await(count)
		sent, elapsed = count, time.Since(start)
		ring.written.Store(stop)
	}, func() {
		for count, written := uint64(0), ring.written.await(1); written != stop; written = ring.written.await(count + 1) {
			for ; count < written; count++ {
				if ring.messages[count%slots] != count {
					wrong++
				}
			}
			ring.read.Store(count)
		}
	})
	if err == nil && wrong > 0 {
		err = fmt.Errorf("%d of %d messages were wrong", wrong, sent)
	}
	return float64(sent) / elapsed.Seconds(), err
}
