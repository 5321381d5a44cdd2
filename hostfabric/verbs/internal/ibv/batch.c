//go:build verbs && linux && cgo

#include "batch.h"

int wl_post(struct ibv_qp *qp, struct wl_work *works, int count) {
	struct ibv_send_wr requests[WL_BATCH], *refused;
	struct ibv_sge parts[WL_BATCH];
	for (int i = 0; i < count; i++) {
		struct wl_work *w = &works[i];
		parts[i] = (struct ibv_sge){w->flags & IBV_SEND_INLINE ? (uintptr_t)w->data : w->address, w->length, w->lkey};
		requests[i] = (struct ibv_send_wr){
			.wr_id = w->id,
			.next = i + 1 < count ? &requests[i + 1] : NULL,
			.sg_list = &parts[i],
			.num_sge = w->length > 0, // Some cards take a part of length zero for 2 GiB.
			.opcode = w->opcode,
			.send_flags = w->flags,
			.imm_data = htobe32(w->immediate),
			.wr.rdma = {w->remote, w->rkey},
		};
	}
	return ibv_post_send(qp, requests, &refused);
}

int wl_offer(struct ibv_srq *srq, struct wl_work *slots, int count) {
	struct ibv_recv_wr requests[WL_BATCH], *refused;
	struct ibv_sge parts[WL_BATCH];
	for (int i = 0; i < count; i++) {
		parts[i] = (struct ibv_sge){slots[i].address, slots[i].length, slots[i].lkey};
		requests[i] = (struct ibv_recv_wr){slots[i].id, i + 1 < count ? &requests[i + 1] : NULL, &parts[i], 1};
	}
	return ibv_post_srq_recv(srq, requests, &refused);
}

int wl_poll(struct ibv_cq *cq, struct wl_done *done) {
	struct ibv_wc completions[WL_BATCH];
	int count = ibv_poll_cq(cq, WL_BATCH, completions);
	for (int i = 0; i < count; i++) {
		struct ibv_wc *c = &completions[i];
		done[i] = (struct wl_done){c->wr_id, c->status, c->qp_num};
		// After an error, no other field is valid.
		if (c->status == IBV_WC_SUCCESS && c->opcode == IBV_WC_RECV) {
			done[i].length = c->byte_len;
			done[i].immediate = c->wc_flags & IBV_WC_WITH_IMM ? be32toh(c->imm_data) : 0;
		}
	}
	return count;
}
