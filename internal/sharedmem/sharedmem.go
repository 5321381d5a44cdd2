// Package sharedmem is memory that another process on this host can map.
//
// On Linux it is a sealed memfd: it has no name, vanishes with its last user, and
// cannot be shrunk under a reader to cause SIGBUS. Elsewhere it is ordinary
// memory that cannot be shared.
package sharedmem

import (
	"os"
	"sync/atomic"
)

// Memory is a counted reference to a page-aligned mapping. It starts with one.
type Memory struct {
	Bytes []byte
	// File is what a peer needs to map it. It is nil for memory that came from a
	// peer or cannot be shared, and after CloseFile.
	File *os.File
	refs atomic.Int64
}

func counted(bytes []byte, file *os.File) *Memory {
	m := &Memory{Bytes: bytes, File: file}
	m.refs.Store(1)
	return m
}

// Acquire adds a reference, unless the last is gone.
func (m *Memory) Acquire() bool {
	for {
		refs := m.refs.Load()
		if refs == 0 || m.refs.CompareAndSwap(refs, refs+1) {
			return refs != 0
		}
	}
}

// Release drops a reference, and unmaps the memory with the last. It does nothing on nil.
func (m *Memory) Release() {
	if m != nil && m.refs.Add(-1) == 0 {
		m.CloseFile()
		unmap(m.Bytes)
	}
}

// CloseFile gives up the ability to share the memory further, and so a descriptor.
func (m *Memory) CloseFile() {
	if m.File != nil {
		m.File.Close()
		m.File = nil
	}
}
