//go:build verbs && linux && cgo

package ibv

/*
#include <infiniband/verbs.h>
*/
import "C"

import (
	"crypto/rand"
	"encoding/binary"
	"runtime"
	"unsafe"
)

// The rights to a Region. RemoteWrite needs LocalWrite (ibv_reg_mr).
const (
	LocalWrite  = C.IBV_ACCESS_LOCAL_WRITE
	RemoteRead  = C.IBV_ACCESS_REMOTE_READ
	RemoteWrite = C.IBV_ACCESS_REMOTE_WRITE
)

// A Region is registered memory.
type Region struct {
	mr *C.struct_ibv_mr
	// libibverbs keeps the pointer, which cgo allows only while it is pinned.
	pinner runtime.Pinner
	// Address is the first byte's, for the device.
	Address    uint64
	LKey, RKey uint32
}

// hugePage is how far the device's address agrees with the real one, so that it can use large pages.
const hugePage = 2 << 20

// Register fills in r. Keys are small numbers, which any peer in the protection
// domain could guess, so the device knows memory that peers may reach by a random
// address. Other memory keeps its own: mlx5 delivers a small message inside its
// completion, and its provider then copies it to the work's address.
func (q *Queues) Register(r *Region, data []byte, rights uint32) error {
	start := unsafe.Pointer(&data[0])
	if r.Address = uint64(uintptr(start)); rights&(RemoteRead|RemoteWrite) != 0 {
		var secret [8]byte
		rand.Read(secret[:])
		r.Address = binary.LittleEndian.Uint64(secret[:])>>1&^(hugePage-1) | r.Address%hugePage
	}
	r.pinner.Pin(start)
	mr, errno := C.ibv_reg_mr_iova2(q.pd, start, C.size_t(len(data)), C.uint64_t(r.Address), C.uint(rights))
	if mr == nil {
		r.pinner.Unpin()
		return failed("ibv_reg_mr", errno)
	}
	r.mr, r.LKey, r.RKey = mr, uint32(mr.lkey), uint32(mr.rkey)
	return nil
}

// Close returns when the device has let go of the memory. It would fail only
// under a memory window (ibv_reg_mr), and the driver makes none.
func (r *Region) Close() {
	C.ibv_dereg_mr(r.mr)
	r.pinner.Unpin()
}
