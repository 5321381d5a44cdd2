package shm

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/wasmlane/wasmlane/internal/fault"
)

// createMemory returns a memfd whose size nobody can change, with its first
// allocated bytes backed by real pages.
func createMemory(size, allocated int) (*os.File, error) {
	fd, err := unix.MemfdCreate("wasmlane", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return nil, os.NewSyscallError("memfd_create", err)
	}
	file := os.NewFile(uintptr(fd), "shared memory")
	if err = file.Truncate(int64(size)); err == nil {
		err = os.NewSyscallError("fallocate", unix.Fallocate(fd, 0, 0, int64(allocated)))
	}
	if err == nil {
		_, err = unix.FcntlInt(uintptr(fd), unix.F_ADD_SEALS, unix.F_SEAL_SHRINK|unix.F_SEAL_GROW|unix.F_SEAL_SEAL)
	}
	if err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

// mapMemory maps a memfd, perhaps the peer's, once it is sure that no access can raise SIGBUS.
func mapMemory(file *os.File, size int) ([]byte, error) {
	fd := int(file.Fd())
	var stat unix.Stat_t
	var filesystem unix.Statfs_t
	seals, err := unix.FcntlInt(uintptr(fd), unix.F_GET_SEALS, 0)
	if errors.Join(err, unix.Fstat(fd, &stat), unix.Fstatfs(fd, &filesystem)) != nil ||
		seals&unix.F_SEAL_SHRINK == 0 || filesystem.Type != unix.TMPFS_MAGIC || stat.Size < int64(size) {
		return nil, fault.Violation(fmt.Sprintf("shared memory is not a sealed memfd of %d bytes", size))
	}
	mapping, err := unix.Mmap(fd, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	return mapping, os.NewSyscallError("mmap", err)
}

// populate backs a mapping with pages now, when a shortage is still an error and not a signal.
func populate(mapping []byte) error {
	err := unix.Madvise(mapping, unix.MADV_POPULATE_WRITE)
	if errors.Is(err, unix.EINVAL) {
		return nil // Before Linux 5.14 the pages come as they are touched.
	}
	return os.NewSyscallError("madvise", err)
}

func unmap(mapping []byte) {
	if mapping != nil {
		_ = unix.Munmap(mapping) // It fails only for a slice that Mmap did not return.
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
