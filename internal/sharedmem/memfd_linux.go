package sharedmem

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/wasmlane/wasmlane/internal/fault"
)

// New returns size zeroed bytes, of which the first allocated are backed by pages at once.
func New(size, allocated int) (*Memory, error) {
	// The kernel would try, and wake the OOM killer.
	var system unix.Sysinfo_t
	if unix.Sysinfo(&system) == nil && uint64(allocated) > system.Totalram*uint64(system.Unit) {
		return nil, fault.TooLarge("shared memory", allocated, int(system.Totalram)*int(system.Unit))
	}
	fd, err := unix.MemfdCreate("wasmlane", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return nil, os.NewSyscallError("memfd_create", err)
	}
	file := os.NewFile(uintptr(fd), "shared memory")
	// Without the mode, a read-only descriptor could be reopened for writing.
	if err = errors.Join(file.Truncate(int64(size)), file.Chmod(0o400)); err == nil {
		err = allocate(fd, allocated)
	}
	if err == nil {
		_, err = unix.FcntlInt(uintptr(fd), unix.F_ADD_SEALS, unix.F_SEAL_SHRINK|unix.F_SEAL_GROW|unix.F_SEAL_SEAL)
	}
	var m *Memory
	if err == nil {
		m, err = Map(file, size, true)
	}
	if err != nil {
		file.Close()
		return nil, err
	}
	m.File = file
	return m, nil
}

// allocate goes in steps, because a signal undoes the step that it interrupts.
func allocate(fd, size int) error {
	const step = 2 << 20
	for done := 0; done < size; {
		switch err := unix.Fallocate(fd, 0, int64(done), int64(min(step, size-done))); {
		case err == nil:
			done += step
		case !errors.Is(err, unix.EINTR):
			return os.NewSyscallError("fallocate", err)
		}
	}
	return nil
}

// Map maps a peer's file, once it is sure that no access can raise SIGBUS. The caller still owns file.
func Map(file *os.File, size int, writable bool) (*Memory, error) {
	fd := int(file.Fd())
	var stat unix.Stat_t
	var filesystem unix.Statfs_t
	seals, err := unix.FcntlInt(uintptr(fd), unix.F_GET_SEALS, 0)
	if errors.Join(err, unix.Fstat(fd, &stat), unix.Fstatfs(fd, &filesystem)) != nil ||
		seals&unix.F_SEAL_SHRINK == 0 || filesystem.Type != unix.TMPFS_MAGIC || stat.Size < int64(size) {
		return nil, fault.Violation(fmt.Sprintf("shared memory is not a sealed memfd of %d bytes", size))
	}
	protection := unix.PROT_READ
	if writable {
		protection |= unix.PROT_WRITE
	}
	mapping, err := unix.Mmap(fd, 0, size, protection, unix.MAP_SHARED)
	if err != nil {
		return nil, os.NewSyscallError("mmap", err)
	}
	return counted(mapping, nil), nil
}

// ReadOnly returns a new file through which the memory cannot be written.
func (m *Memory) ReadOnly() (*os.File, error) {
	return os.Open(fmt.Sprintf("/proc/self/fd/%d", m.File.Fd()))
}

// Populate backs the first size bytes with pages now, when a shortage is still an error and not a signal.
func (m *Memory) Populate(size int) error {
	err := unix.Madvise(m.Bytes[:size], unix.MADV_POPULATE_WRITE)
	if errors.Is(err, unix.EINVAL) {
		return nil // Before Linux 5.14 the pages come as they are touched.
	}
	return os.NewSyscallError("madvise", err)
}

// Withdraw puts a private copy at the same address, so that peers see no later write.
func (m *Memory) Withdraw() error {
	m.CloseFile()
	contents := bytes.Clone(m.Bytes)
	_, err := unix.MmapPtr(-1, 0, unsafe.Pointer(&m.Bytes[0]), uintptr(len(m.Bytes)),
		unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS|unix.MAP_FIXED)
	if err == nil {
		copy(m.Bytes, contents)
	}
	return os.NewSyscallError("mmap", err)
}

func unmap(mapping []byte) {
	_ = unix.Munmap(mapping) // It fails only for a slice that Mmap did not return.
}
