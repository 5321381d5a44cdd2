// Package socket gives drivers stream sockets that never block, and tells them
// when one is ready.
//
// On Linux a socket leaves Go's network poller for the node's Reactor. While a
// goroutine spins on it, it is then in no wait queue, and an arriving packet
// wakes no thread. Elsewhere two goroutines stand in for the kernel.
package socket

// A Socket has one reader and one writer at a time. Close runs beside neither.
type Socket interface {
	// Read fills first and then second with some of what has arrived, or returns zero if nothing has.
	Read(first, second []byte) (int, error)
	// Write sends as much of first and then second as there is room for.
	Write(first, second []byte) (int, error)
	// WakeOnReadable and WakeOnWritable ask for one wake when the socket is, or becomes, so.
	WakeOnReadable()
	WakeOnWritable()
	Close() error
}
