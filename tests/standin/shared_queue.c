/* Shared receive queues. responder.c takes their receives. */
#include "standin.h"

static struct handles handles = {.most = MAX_SRQS};
static struct {
    uint32_t pd;
    long qps;
} srqs[MAX_SRQS];

int create_srq(const struct ib_uverbs_create_srq *in, struct ib_uverbs_create_srq_resp *out) {
    const struct mlx5_ib_create_srq *rings = (const void *)(in + 1);
    if (*(const __be32 *)(uintptr_t)rings->db_addr) return violation("a new doorbell record is not zero", EINVAL);
    uint32_t handle;
    if (!take_handle(&handles, &handle)) return ENOMEM;

    /* An entry is a power of two, with a link to the next entry and then its buffers. */
    uint8_t entry_shift = 5;
    while (1u << entry_shift < sizeof(struct mlx5_wqe_srq_next_seg) + in->max_sge * sizeof(struct mlx5_wqe_data_seg)) entry_shift++;
    own_nic->srqs[handle] = (struct receive_queue){
        .ring = rings->buf_addr,
        .doorbell_record = rings->db_addr,
        .entries = in->max_wr + 1,
        .entry_shift = entry_shift,
        .is_shared = true,
    };
    srqs[handle].pd = in->pd_handle;
    count_in_pd(in->pd_handle, +1);
    totals.live_srqs++;
    *out = (struct ib_uverbs_create_srq_resp){.srq_handle = handle, .max_wr = in->max_wr, .max_sge = in->max_sge, .srqn = 1 + handle};
    ((struct mlx5_ib_create_srq_resp *)(out + 1))->srqn = out->srqn;
    return 0;
}

int destroy_srq(uint32_t handle) {
    if (srqs[handle].qps) return violation("SRQ destroyed before its QPs", EBUSY);
    count_in_pd(srqs[handle].pd, -1);
    return_handle(&handles, handle);
    totals.live_srqs--;
    return 0;
}

void count_in_srq(uint32_t handle, long change) {
    srqs[handle].qps += change;
}
