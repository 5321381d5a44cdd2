//go:build race

package session

import (
	"runtime"
	"unsafe"
)

// The race detector cannot see through a lane. Between two nodes in one process,
// these tell it what package syscall tells it of sockets: a receive follows its send.
var wires byte

func raceSent()     { runtime.RaceReleaseMerge(unsafe.Pointer(&wires)) }
func raceReceived() { runtime.RaceAcquire(unsafe.Pointer(&wires)) }
