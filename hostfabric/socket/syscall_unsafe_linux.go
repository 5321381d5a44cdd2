package socket

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// These calls never sleep, so they skip the scheduler's bookkeeping. The kernel
// uses the buffers only until each returns.

func receive(fd int, first, second []byte) (int, unix.Errno) {
	return transfer(unix.SYS_RECVFROM, unix.SYS_RECVMSG, fd, first, second, 0)
}

// Send writes first and then second to a non-blocking socket, without raising SIGPIPE.
func Send(fd int, first, second []byte) (int, unix.Errno) {
	return transfer(unix.SYS_SENDTO, unix.SYS_SENDMSG, fd, first, second, unix.MSG_NOSIGNAL)
}

func transfer(plain, vectored uintptr, fd int, first, second []byte, flags uintptr) (int, unix.Errno) {
	if len(second) == 0 {
		n, _, errno := unix.RawSyscall6(plain, uintptr(fd),
			uintptr(unsafe.Pointer(unsafe.SliceData(first))), uintptr(len(first)), flags, 0, 0)
		return int(n), errno
	}
	vector := [2]unix.Iovec{{Base: unsafe.SliceData(first)}, {Base: unsafe.SliceData(second)}}
	vector[0].SetLen(len(first))
	vector[1].SetLen(len(second))
	message := unix.Msghdr{Iov: &vector[0], Iovlen: 2}
	n, _, errno := unix.RawSyscall(vectored, uintptr(fd), uintptr(unsafe.Pointer(&message)), flags)
	return int(n), errno
}

// ReceiveWithRights reads from a non-blocking Unix socket. Unlike unix.Recvmsg it allocates nothing.
func ReceiveWithRights(fd int, data, ancillary []byte) (n, ancillaryLength int, errno unix.Errno) {
	vector := unix.Iovec{Base: &data[0]}
	vector.SetLen(len(data))
	message := unix.Msghdr{Iov: &vector, Iovlen: 1, Control: &ancillary[0]}
	message.SetControllen(len(ancillary))
	read, _, errno := unix.RawSyscall(unix.SYS_RECVMSG, uintptr(fd), uintptr(unsafe.Pointer(&message)), unix.MSG_CMSG_CLOEXEC)
	return int(read), int(message.Controllen), errno
}

// epollReady returns how many events are ready now.
func epollReady(epoll uintptr, events []unix.EpollEvent) int {
	n, _, errno := unix.RawSyscall6(unix.SYS_EPOLL_PWAIT, epoll, uintptr(unsafe.Pointer(&events[0])), uintptr(len(events)), 0, 0, 0)
	if errno != 0 {
		return 0
	}
	return int(n)
}
