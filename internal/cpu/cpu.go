// Package cpu holds the processor and scheduler hints that spinning needs.
// None of them changes what a program computes.
package cpu

import "time"

var start = time.Now()

// Now returns a monotonic time that is never zero, at half the cost of time.Now.
func Now() time.Duration { return time.Since(start) | 1 }
