package doctor

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// tryLock asks the kernel, since a capability can lift the limit. The pages count
// against that at once, but are never touched, and so take no memory.
func tryLock(size int) error {
	const onFault = 1 // MLOCK_ONFAULT
	pages, err := unix.Mmap(-1, 0, size, unix.PROT_READ, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS|unix.MAP_NORESERVE)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Munmap(pages) }()
	if _, _, errno := unix.Syscall(unix.SYS_MLOCK2, uintptr(unsafe.Pointer(&pages[0])), uintptr(size), onFault); errno != 0 {
		return errno
	}
	return nil
}
