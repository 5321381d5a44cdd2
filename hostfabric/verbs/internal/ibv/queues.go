//go:build verbs && linux && cgo

package ibv

/*
#include <infiniband/verbs.h>
*/
import "C"

import (
	"math/bits"
	"net/netip"
	"unsafe"
)

// Queues are what a context's queue pairs share: a protection domain, a receive
// queue, and a completion queue with its channel.
type Queues struct {
	pd      *C.struct_ibv_pd
	channel *C.struct_ibv_comp_channel
	cq      *C.struct_ibv_cq
	srq     *C.struct_ibv_srq
}

// NewQueues makes queues with room for the given numbers.
func (c *Context) NewQueues(receives, completions int) (_ *Queues, err error) {
	q := &Queues{}
	defer func() {
		if err != nil {
			q.Close()
		}
	}()
	if q.pd, err = C.ibv_alloc_pd(c.context); q.pd == nil {
		return nil, failed("ibv_alloc_pd", err)
	}
	if q.channel, err = C.ibv_create_comp_channel(c.context); q.channel == nil {
		return nil, failed("ibv_create_comp_channel", err)
	}
	if q.cq, err = C.ibv_create_cq(c.context, C.int(completions), nil, q.channel, 0); q.cq == nil {
		return nil, failed("ibv_create_cq", err)
	}
	attributes := C.struct_ibv_srq_init_attr{attr: C.struct_ibv_srq_attr{max_wr: C.uint32_t(receives), max_sge: 1}}
	if q.srq, err = C.ibv_create_srq(q.pd, &attributes); q.srq == nil {
		return nil, failed("ibv_create_srq", err)
	}
	return q, nil
}

// Close follows that of every queue pair and region: none of these can be destroyed
// while another object refers to it (ibv_create_srq, ibv_create_cq, ibv_create_comp_channel, ibv_alloc_pd).
// After that a call fails only if the device was removed, which has freed all but a little of the library's memory.
func (q *Queues) Close() {
	if q.srq != nil {
		C.ibv_destroy_srq(q.srq)
	}
	if q.cq != nil {
		C.ibv_destroy_cq(q.cq)
	}
	if q.channel != nil {
		C.ibv_destroy_comp_channel(q.channel)
	}
	if q.pd != nil {
		C.ibv_dealloc_pd(q.pd)
	}
}

// NoticeDescriptor is readable while there is a notice. The caller makes it non-blocking.
func (q *Queues) NoticeDescriptor() int { return int(q.channel.fd) }

// AskForNotice asks for one notice, at the next completion. Those that are there already cause none (ibv_req_notify_cq).
func (q *Queues) AskForNotice() error {
	return check("ibv_req_notify_cq", C.ibv_req_notify_cq(q.cq, 0))
}

// TakeNotice reports whether there was one. It is acknowledged, since Close would wait for that (ibv_get_cq_event).
func (q *Queues) TakeNotice() bool {
	var out struct {
		cq      *C.struct_ibv_cq
		context unsafe.Pointer
	}
	if C.ibv_get_cq_event(q.channel, &out.cq, &out.context) != 0 {
		return false
	}
	C.ibv_ack_cq_events(out.cq, 1)
	return true
}

// A QueuePair is reliable and connected.
type QueuePair struct {
	qp     *C.struct_ibv_qp
	Number uint32
	// Inline is the most that a Work of it may carry in itself.
	Inline int
}

// NewQueuePair makes one with room for depth works, ready for Connect.
func (q *Queues) NewQueuePair(port uint8, depth int) (*QueuePair, error) {
	var qp *C.struct_ibv_qp
	var errno error
	var asked C.struct_ibv_qp_init_attr
	// No query tells how much a device can send inline.
	for inline := MaxInline; qp == nil; inline /= 4 {
		asked = C.struct_ibv_qp_init_attr{send_cq: q.cq, recv_cq: q.cq, srq: q.srq, qp_type: C.IBV_QPT_RC}
		asked.cap.max_send_wr, asked.cap.max_send_sge, asked.cap.max_inline_data = C.uint32_t(depth), 1, C.uint32_t(inline)
		if qp, errno = C.ibv_create_qp(q.pd, &asked); qp == nil && inline == 0 {
			return nil, failed("ibv_create_qp", errno)
		}
	}
	pair := &QueuePair{qp: qp, Number: uint32(qp.qp_num), Inline: min(int(asked.cap.max_inline_data), MaxInline)}
	err := pair.modify("ibv_modify_qp to INIT", C.IBV_QP_PKEY_INDEX|C.IBV_QP_PORT|C.IBV_QP_ACCESS_FLAGS, C.struct_ibv_qp_attr{
		qp_state: C.IBV_QPS_INIT, port_num: C.uint8_t(port), qp_access_flags: RemoteRead | RemoteWrite,
	})
	if err != nil {
		pair.Close()
		return nil, err
	}
	return pair, nil
}

func (q *QueuePair) modify(what string, fields C.int, attributes C.struct_ibv_qp_attr) error {
	return check(what, C.ibv_modify_qp(q.qp, &attributes, C.IBV_QP_STATE|fields))
}

// A Path leads to the peer's queue pair.
type Path struct {
	Port, TrafficClass, ServiceLevel uint8
	GIDIndex, MTU, Reads             int
	PeerGID                          netip.Addr
	PeerLID                          uint16
	PeerQueue                        uint32
	// Sequence and PeerSequence number each side's first packet.
	Sequence, PeerSequence uint32
}

// The codes are those of the InfiniBand specification.
const (
	ackTimeout   = 14 // 67 ms
	retries      = 7
	forEver      = 7  // for a receiver that has no buffer, whom a session's probes give up on
	bufferDelay  = 12 // 0.64 ms
	hopLimit     = 64
	sequenceMask = 1<<24 - 1
)

// Connect makes the queue pair ready to receive and to send.
func (q *QueuePair) Connect(p Path) error {
	receive := C.struct_ibv_qp_attr{
		qp_state: C.IBV_QPS_RTR, path_mtu: uint32(bits.Len(uint(p.MTU)) - 8), dest_qp_num: C.uint32_t(p.PeerQueue),
		rq_psn: C.uint32_t(p.PeerSequence & sequenceMask), max_dest_rd_atomic: C.uint8_t(p.Reads), min_rnr_timer: bufferDelay,
		ah_attr: C.struct_ibv_ah_attr{
			dlid: C.uint16_t(p.PeerLID), sl: C.uint8_t(p.ServiceLevel), port_num: C.uint8_t(p.Port), is_global: 1,
			grh: C.struct_ibv_global_route{
				dgid: p.PeerGID.As16(), sgid_index: C.uint8_t(p.GIDIndex), hop_limit: hopLimit, traffic_class: C.uint8_t(p.TrafficClass),
			},
		},
	}
	if err := q.modify("ibv_modify_qp to RTR",
		C.IBV_QP_AV|C.IBV_QP_PATH_MTU|C.IBV_QP_DEST_QPN|C.IBV_QP_RQ_PSN|C.IBV_QP_MAX_DEST_RD_ATOMIC|C.IBV_QP_MIN_RNR_TIMER, receive); err != nil {
		return err
	}
	return q.modify("ibv_modify_qp to RTS",
		C.IBV_QP_SQ_PSN|C.IBV_QP_MAX_QP_RD_ATOMIC|C.IBV_QP_RETRY_CNT|C.IBV_QP_RNR_RETRY|C.IBV_QP_TIMEOUT, C.struct_ibv_qp_attr{
			qp_state: C.IBV_QPS_RTS, sq_psn: C.uint32_t(p.Sequence & sequenceMask), max_rd_atomic: C.uint8_t(p.Reads),
			retry_cnt: retries, rnr_retry: forEver, timeout: ackTimeout,
		})
}

// Break makes each work that has not ended complete with an error, signalled or not.
func (q *QueuePair) Break() error {
	return q.modify("ibv_modify_qp to ERR", 0, C.struct_ibv_qp_attr{qp_state: C.IBV_QPS_ERR})
}

// Close returns when the device has let go of the queue pair.
func (q *QueuePair) Close() { C.ibv_destroy_qp(q.qp) }
