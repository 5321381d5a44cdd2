// Package shm carries frames between processes on one Linux host.
//
// Each direction is a ring in a sealed memfd, passed over a Unix socket: there
// is no file to leave behind, and no peer can shrink it to cause SIGBUS. The
// socket stays as a doorbell, and its hang-up reports the peer's death.
//
// The peer can rewrite a ring at any moment. Every word is read once, and that
// copy is checked before use.
package shm

import "time"

// Kind is the kind of this driver's lanes.
const Kind = "shm"

// The lanes' nominal costs, as in hostfabric.Info.
const (
	EagerHint = 64 << 10
	Latency   = 200 * time.Nanosecond
	Bandwidth = 12 << 30
)
