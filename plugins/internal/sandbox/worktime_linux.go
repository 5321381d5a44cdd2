package sandbox

import (
	"time"

	"golang.org/x/sys/unix"
)

// workTime returns how long this thread has been on a processor.
func workTime() time.Duration {
	var t unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &t) // Zero means that it is not known.
	return time.Duration(t.Nano())
}
