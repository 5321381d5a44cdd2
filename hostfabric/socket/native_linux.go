package socket

import (
	"io"
	"net"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

type native struct {
	reactor *Reactor
	fd      int
	wake    func()

	mu     sync.Mutex
	wanted uint32 // the events that are armed
}

// Adopt takes over conn, and calls wake as the socket's user asks.
func (r *Reactor) Adopt(conn *net.TCPConn, wake func()) (Socket, error) {
	fd, err := Detach(conn)
	if err != nil {
		return nil, err
	}
	s := &native{reactor: r, fd: fd, wake: wake}
	if err := r.Watch(fd, unix.EPOLLONESHOT, s.ready); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *native) Read(first, second []byte) (int, error) {
	n, errno := receive(s.fd, first, second)
	if n == 0 && errno == 0 {
		return 0, io.EOF
	}
	return result("read", n, errno)
}

func (s *native) Write(first, second []byte) (int, error) {
	n, errno := Send(s.fd, first, second)
	return result("write", n, errno)
}

func result(call string, n int, errno unix.Errno) (int, error) {
	switch errno {
	case 0:
		return n, nil
	case unix.EAGAIN, unix.EINTR:
		return 0, nil
	default:
		return 0, os.NewSyscallError(call, errno)
	}
}

func (s *native) WakeOnReadable() { s.want(unix.EPOLLIN, 0) }
func (s *native) WakeOnWritable() { s.want(unix.EPOLLOUT, 0) }

// Disarm takes back WakeOnReadable.
func (s *native) Disarm() { s.want(0, unix.EPOLLIN) }

func (s *native) want(add, drop uint32) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if wanted := s.wanted&^drop | add; wanted != s.wanted {
		s.wanted = wanted
		// Changing a watched descriptor allocates nothing, and so cannot fail.
		_ = s.reactor.control(unix.EPOLL_CTL_MOD, s.fd, s.wanted|unix.EPOLLONESHOT)
	}
}

// ready disarms both directions. The woken user arms again what it still needs.
func (s *native) ready(uint32) {
	s.mu.Lock()
	s.wanted = 0
	s.mu.Unlock()
	s.wake()
}

func (s *native) Close() error {
	s.reactor.Forget(s.fd)
	return unix.Close(s.fd)
}
