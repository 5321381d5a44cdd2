// The calls of the datapath. Each does a whole batch, since entering C costs more than a post.
#include <errno.h>
#include <infiniband/verbs.h>

enum { WL_BATCH = 32, WL_INLINE = 128 };

struct wl_work {
	uint64_t id, address, remote;
	uint32_t length, lkey, rkey, immediate, opcode, flags;
	uint8_t data[WL_INLINE];
};

struct wl_done {
	uint64_t id;
	uint32_t status, queue, length, immediate;
};

int wl_post(struct ibv_qp *qp, struct wl_work *works, int count);
int wl_offer(struct ibv_srq *srq, struct wl_work *slots, int count);
int wl_poll(struct ibv_cq *cq, struct wl_done *done);
