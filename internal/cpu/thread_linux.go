package cpu

import (
	"time"

	"golang.org/x/sys/unix"
)

// Yield lets another thread have this core, such as the peer that we wait for.
func Yield() { unix.RawSyscallNoError(unix.SYS_SCHED_YIELD, 0, 0, 0) }

// Nap sleeps for about d. Go's timers would round it up to a millisecond.
func Nap(d time.Duration) {
	span := unix.NsecToTimespec(int64(d))
	_ = unix.Nanosleep(&span, nil) // An interrupted nap is only shorter.
}
