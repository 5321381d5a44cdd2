//go:build !linux

package cpu

import (
	"runtime"
	"time"
)

// Yield lets other work have this core.
func Yield() { runtime.Gosched() }

// Nap sleeps for about d.
func Nap(d time.Duration) { time.Sleep(d) }
