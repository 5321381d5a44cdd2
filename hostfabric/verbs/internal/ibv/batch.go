//go:build verbs && linux && cgo

package ibv

/*
#include "batch.h"
#cgo noescape wl_post
#cgo nocallback wl_post
#cgo noescape wl_offer
#cgo nocallback wl_offer
#cgo noescape wl_poll
#cgo nocallback wl_poll
*/
import "C"

import (
	"errors"
	"unsafe"
)

const (
	// Batch is the most that one call posts or polls.
	Batch = C.WL_BATCH
	// MaxInline is the most that a Work carries in itself.
	MaxInline = C.WL_INLINE
)

// A Work is a work request. Its layout is struct wl_work's. Its addresses lie in
// Regions, which keep their memory pinned.
type Work struct {
	ID, Address, Remote                      uint64
	Length, LKey, RKey, Immediate, Op, Flags uint32
	// Data is what is sent under the flag Inline.
	Data [MaxInline]byte
}

// The values of Work.Op and Work.Flags.
const (
	Send  = C.IBV_WR_SEND_WITH_IMM
	Read  = C.IBV_WR_RDMA_READ
	Write = C.IBV_WR_RDMA_WRITE

	Signalled = C.IBV_SEND_SIGNALED
	Inline    = C.IBV_SEND_INLINE
)

// A Completion has the layout of struct wl_done.
type Completion struct {
	ID                               uint64
	Status, Queue, Length, Immediate uint32
}

// These fail to compile if the sizes differ.
var (
	_ [unsafe.Sizeof(Work{})]byte       = [C.sizeof_struct_wl_work]byte{}
	_ [unsafe.Sizeof(Completion{})]byte = [C.sizeof_struct_wl_done]byte{}
)

// Err returns why the work failed, or nil.
func (c *Completion) Err() error {
	if c.Status == C.IBV_WC_SUCCESS {
		return nil
	}
	return errors.New(C.GoString(C.ibv_wc_status_str(c.Status)))
}

// Post posts up to Batch works. After an error some may have been posted.
func (q *QueuePair) Post(works []Work) error {
	return check("ibv_post_send", C.wl_post(q.qp, (*C.struct_wl_work)(unsafe.Pointer(&works[0])), C.int(len(works))))
}

// Offer posts up to Batch buffers to the shared receive queue.
func (q *Queues) Offer(slots []Work) error {
	return check("ibv_post_srq_recv", C.wl_offer(q.srq, (*C.struct_wl_work)(unsafe.Pointer(&slots[0])), C.int(len(slots))))
}

// Poll takes completions.
func (q *Queues) Poll(into *[Batch]Completion) ([]Completion, error) {
	n := C.wl_poll(q.cq, (*C.struct_wl_done)(unsafe.Pointer(into)))
	if n < 0 {
		return nil, check("ibv_poll_cq", n)
	}
	return into[:n], nil
}
