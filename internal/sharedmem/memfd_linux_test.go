package sharedmem

import (
	"errors"
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/wasmlane/wasmlane/internal/fault"
)

func page(t *testing.T) *Memory {
	m, err := New(4096, 4096)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(m.Release)
	return m
}

func TestMemoryThatCouldRaiseSIGBUSIsRefused(t *testing.T) {
	fd, err := unix.MemfdCreate("unsealed", unix.MFD_CLOEXEC)
	if err != nil {
		t.Fatal(err)
	}
	unsealed := os.NewFile(uintptr(fd), "")
	defer unsealed.Close()
	if err := unsealed.Truncate(8192); err != nil {
		t.Fatal(err)
	}
	for _, file := range []*os.File{unsealed, page(t).File} {
		if _, err := Map(file, 8192, true); !errors.Is(err, fault.ErrProtocol) {
			t.Errorf("Map = %v", err)
		}
	}
	if page(t).File.Truncate(0) == nil {
		t.Error("our own memory can be shrunk")
	}
}

func TestReadOnlyFileCannotBeMappedForWriting(t *testing.T) {
	file, err := page(t).ReadOnly()
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if _, err := Map(file, 4096, true); !errors.Is(err, os.ErrPermission) {
		t.Errorf("Map = %v", err)
	}
}

func TestWithdrawnMemoryKeepsItsContentsAndHidesLaterWrites(t *testing.T) {
	ours := page(t)
	theirs, err := Map(ours.File, 4096, false)
	if err != nil {
		t.Fatal(err)
	}
	defer theirs.Release()
	ours.Bytes[0] = 1
	if err := ours.Withdraw(); err != nil {
		t.Fatal(err)
	}
	if ours.Bytes[0]++; ours.Bytes[0] != 2 || theirs.Bytes[0] != 1 {
		t.Fatalf("we see %d and the peer %d", ours.Bytes[0], theirs.Bytes[0])
	}
}
