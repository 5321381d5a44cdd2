package shm

import (
	"os"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// maxParcels bounds the descriptors that a peer can make us hold. The oldest go first.
const maxParcels = 64

// Share implements hostfabric.Sharer. Both sides know a file by its inode.
func (l *lane) Share(file *os.File) (uint64, error) {
	err := unix.Sendmsg(l.bell.fd, ringByte, unix.UnixRights(int(file.Fd())), nil, unix.MSG_NOSIGNAL)
	return inode(file), os.NewSyscallError("sendmsg", err)
}

// Shared implements hostfabric.Sharer.
func (l *lane) Shared(id uint64) *os.File {
	d := l.bell
	d.mu.Lock()
	defer d.mu.Unlock()
	for {
		if i := slices.IndexFunc(d.parcels, func(file *os.File) bool { return inode(file) == id }); i >= 0 {
			file := d.parcels[i]
			d.parcels = slices.Delete(d.parcels, i, i+1)
			return file
		}
		// The frame that names a file can overtake the reactor.
		if !d.listenLocked(true) {
			return nil
		}
	}
}

func inode(file *os.File) uint64 {
	info, err := file.Stat()
	if err != nil {
		return 0
	}
	return info.Sys().(*syscall.Stat_t).Ino
}

func (d *doorbell) storeLocked(ancillary []byte) {
	d.parcels = append(d.parcels, filesIn(ancillary)...)
	d.dropParcelsLocked(len(d.parcels) - maxParcels)
}

func (d *doorbell) dropParcelsLocked(n int) {
	for ; n > 0; n-- {
		d.parcels[0].Close()
		d.parcels = d.parcels[1:]
	}
}

// filesIn returns the descriptors that came with a message.
func filesIn(ancillary []byte) []*os.File {
	var files []*os.File
	messages, _ := unix.ParseSocketControlMessage(ancillary) // The kernel wrote them.
	for i := range messages {
		fds, _ := unix.ParseUnixRights(&messages[i])
		for _, fd := range fds {
			files = append(files, os.NewFile(uintptr(fd), "shared memory"))
		}
	}
	return files
}
