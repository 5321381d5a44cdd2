package tcp

import (
	"net/netip"
	"syscall"

	"golang.org/x/sys/unix"
)

// tuneLoopback picks the cheapest congestion control where there is no
// congestion. BBR would pace loopback with timers. Every user may choose Reno.
func tuneLoopback(_, address string, conn syscall.RawConn) error {
	if parsed, _ := netip.ParseAddrPort(address); !parsed.Addr().IsLoopback() {
		return nil
	}
	return conn.Control(func(fd uintptr) {
		_ = unix.SetsockoptString(int(fd), unix.IPPROTO_TCP, unix.TCP_CONGESTION, "reno") // Only speed depends on it.
	})
}
