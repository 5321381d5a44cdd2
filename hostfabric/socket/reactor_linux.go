package socket

import (
	"net"
	"os"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// A Reactor watches one node's sockets with a single goroutine, which sleeps in
// Go's network poller. Its methods are safe for concurrent use.
type Reactor struct {
	fd    int
	epoll *os.File
	// check is dispatch, made once so that a call allocates nothing.
	check   func(uintptr)
	raw     syscall.RawConn
	stopped chan struct{}

	mu       sync.Mutex
	watchers map[int32]func(events uint32)
}

// NewReactor starts a reactor.
func NewReactor() (*Reactor, error) {
	fd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("epoll_create1", err)
	}
	// Go polls only descriptors that are marked non-blocking.
	if err := unix.SetNonblock(fd, true); err != nil {
		unix.Close(fd)
		return nil, os.NewSyscallError("fcntl", err)
	}
	r := &Reactor{fd: fd, epoll: os.NewFile(uintptr(fd), "epoll"), stopped: make(chan struct{}), watchers: map[int32]func(events uint32){}}
	if r.raw, err = r.epoll.SyscallConn(); err != nil {
		r.epoll.Close()
		return nil, err
	}
	r.check = r.dispatch
	go func() {
		defer close(r.stopped)
		// Read calls back at every readiness, and returns only at Close.
		_ = r.raw.Read(func(fd uintptr) bool {
			r.dispatch(fd)
			return false
		})
	}()
	return r, nil
}

// Check runs the callbacks that are due, for a caller who keeps Go's poller from running.
func (r *Reactor) Check() { _ = r.raw.Control(r.check) }

func (r *Reactor) dispatch(epoll uintptr) {
	var events [64]unix.EpollEvent
	for n := len(events); n == len(events); {
		n = epollReady(epoll, events[:])
		for _, event := range events[:n] {
			r.mu.Lock()
			ready := r.watchers[event.Fd]
			r.mu.Unlock()
			// A reused descriptor number can cause a needless call, which is harmless.
			if ready != nil {
				ready(event.Events)
			}
		}
	}
}

// Close stops the reactor, after its sockets have been closed.
func (r *Reactor) Close() error {
	err := r.epoll.Close()
	<-r.stopped
	return err
}

// Watch calls ready for the epoll events of fd, until Forget. ready must not block.
func (r *Reactor) Watch(fd int, events uint32, ready func(events uint32)) error {
	r.mu.Lock()
	r.watchers[int32(fd)] = ready
	r.mu.Unlock()
	return r.control(unix.EPOLL_CTL_ADD, fd, events)
}

// Forget stops watching fd. A call to its ready may still be under way.
func (r *Reactor) Forget(fd int) {
	_ = r.control(unix.EPOLL_CTL_DEL, fd, 0) // It fails only if fd is not watched.
	r.mu.Lock()
	delete(r.watchers, int32(fd))
	r.mu.Unlock()
}

func (r *Reactor) control(op, fd int, events uint32) error {
	return os.NewSyscallError("epoll_ctl", unix.EpollCtl(r.fd, op, fd, &unix.EpollEvent{Events: events, Fd: int32(fd)}))
}

// A KernelConn is a connection with a descriptor.
type KernelConn interface {
	net.Conn
	syscall.Conn
}

// Detach closes conn and returns a non-blocking descriptor for its socket,
// which Go's network poller no longer watches. If it fails, conn stays open.
func Detach(conn KernelConn) (int, error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return -1, err
	}
	var fd int
	var failure error
	if err := raw.Control(func(original uintptr) {
		fd, failure = unix.FcntlInt(original, unix.F_DUPFD_CLOEXEC, 0)
	}); err != nil {
		return -1, err
	}
	if failure != nil {
		return -1, os.NewSyscallError("dup", failure)
	}
	conn.Close()
	return fd, nil
}
