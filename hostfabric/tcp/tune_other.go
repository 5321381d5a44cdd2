//go:build !linux

package tcp

import "syscall"

func tuneLoopback(_, _ string, _ syscall.RawConn) error { return nil }
