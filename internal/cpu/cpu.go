// Package cpu holds the processor and scheduler hints that spinning needs.
// None of them changes what a program computes.
package cpu

import "time"

var start = time.Now()

// Now returns a monotonic time that is never zero, at half the cost of time.Now.
func Now() time.Duration { return time.Since(start) | 1 }

// Spin keeps the core for about d. It also ends where the clock stands still, as in testing/synctest.
func Spin(d time.Duration) {
	for start, reads := Now(), time.Duration(0); Now()-start < d && reads < d; reads += 10 {
		Pause()
	}
}
