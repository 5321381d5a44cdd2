package shm

import (
	"bytes"
	"errors"
	"net"
	"os"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/wasmlane/wasmlane/hostfabric"
	"github.com/wasmlane/wasmlane/hostfabric/socket"
)

// What a byte on the socket means. A hang-up with no farewell before it was the kernel's doing.
var (
	ringByte     = []byte{'r'}
	farewellByte = []byte{'f'}
)

var errClosedByPeer = errors.New("the peer closed the lane")

// A doorbell is the Unix socket beside a pair of rings.
type doorbell struct {
	reactor *socket.Reactor
	fd      int
	wake    func()
	failed  atomic.Pointer[error]

	mu     sync.Mutex // orders answer, which the reactor calls, with close
	closed bool
	// parcels are the files that have come and that nobody has asked for yet.
	parcels []*os.File
}

func newDoorbell(reactor *socket.Reactor, conn *net.UnixConn, wake func()) (*doorbell, error) {
	fd, err := socket.Detach(conn)
	if err != nil {
		return nil, err
	}
	d := &doorbell{reactor: reactor, fd: fd, wake: wake}
	if err := reactor.Watch(fd, unix.EPOLLIN|unix.EPOLLRDHUP|unix.EPOLLET, d.answer); err != nil {
		return nil, errors.Join(err, d.close())
	}
	return d, nil
}

// ring wakes the peer. If the socket is full, the peer has rings enough to
// answer; if it is broken, answer finds that out.
func (d *doorbell) ring() { _, _ = socket.Send(d.fd, ringByte, nil) }

func (d *doorbell) answer(events uint32) {
	d.mu.Lock()
	defer d.mu.Unlock()
	// The bound keeps a peer that rings for ever from holding the reactor. It is
	// above what a socket holds, so that a hang-up behind it all is still seen.
	for i := 0; i < 1024 && d.listenLocked(events != unix.EPOLLIN); i++ {
	}
	d.wake()
}

// listenLocked reads once, and reports whether there may be more. Unless it is to be
// thorough, it takes a short read to mean that there is not: what comes later is a new event.
func (d *doorbell) listenLocked(thorough bool) bool {
	if d.closed || d.failure() != nil {
		return false
	}
	var heard [512]byte
	var ancillary [24]byte // unix.CmsgSpace(4)
	n, ancillaryLength, errno := socket.ReceiveWithRights(d.fd, heard[:], ancillary[:])
	switch {
	case errno == unix.EAGAIN:
		return false
	case n <= 0:
		d.failed.Store(&hostfabric.ErrPeerExited)
	case bytes.Contains(heard[:n], farewellByte):
		d.failed.Store(&errClosedByPeer)
	}
	if n > 0 && ancillaryLength > 0 {
		d.storeLocked(bytes.Clone(ancillary[:ancillaryLength]))
	}
	return thorough || n == len(heard) || ancillaryLength > 0
}

func (d *doorbell) failure() error {
	if err := d.failed.Load(); err != nil {
		return *err
	}
	return nil
}

func (d *doorbell) close() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.closed = true
	d.dropParcelsLocked(len(d.parcels))
	_, _ = socket.Send(d.fd, farewellByte, nil) // The peer may be gone.
	d.reactor.Forget(d.fd)
	return unix.Close(d.fd)
}
