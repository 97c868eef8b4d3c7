/* Shared receive queues, and XRC domains. responder.c takes the receives. */
#include "standin.h"

static struct handles handles = {.most = MAX_SRQS}, xrcd_handles = {.most = MAX_XRCDS};
static long qps_of_srq[MAX_SRQS], children_of_xrcd[MAX_XRCDS];

/* Every opening makes a new domain, even of a file that has one: no test shares a domain between contexts. */
int open_xrcd(struct ib_uverbs_open_xrcd_resp *out) {
    if (!settings.has_xrc_and_dc) return EOPNOTSUPP;
    if (!take_handle(&xrcd_handles, &out->xrcd_handle)) return ENOMEM;
    totals.live_xrcds++;
    return 0;
}

int close_xrcd(uint32_t handle) {
    if (children_of_xrcd[handle]) return violation("XRC domain closed before its QPs and SRQs", EBUSY);
    return_handle(&xrcd_handles, handle);
    totals.live_xrcds--;
    return 0;
}

void count_in_xrcd(uint32_t handle, long change) {
    children_of_xrcd[handle] += change;
}

static void count_in_parents(const struct srq_context *queue, long change) {
    count_in_pd(queue->pd, change);
    if (!queue->xrcd) return;
    count_in_xrcd(queue->xrcd - 1, change);
    cqs[queue->cq]->qps += change;
    cqs[queue->cq]->receiving_qps += change;
}

static int create(struct srq_context queue, struct ibv_srq_attr size, const struct mlx5_ib_create_srq *rings, struct ib_uverbs_create_srq_resp *out) {
    if (*(const __be32 *)(uintptr_t)rings->db_addr) return violation("a new doorbell record is not zero", EINVAL);
    uint32_t handle;
    if (!take_handle(&handles, &handle)) return ENOMEM;

    /* An entry is a power of two, with a link to the next entry and then its buffers. */
    uint8_t entry_shift = 5;
    while (1u << entry_shift < sizeof(struct mlx5_wqe_srq_next_seg) + size.max_sge * sizeof(struct mlx5_wqe_data_seg)) entry_shift++;
    queue.receives = (struct receive_queue){
        .ring = rings->buf_addr,
        .doorbell_record = rings->db_addr,
        .entries = size.max_wr + 1,
        .entry_shift = entry_shift,
        .is_shared = true,
    };
    queue.user_index = htobe32(rings->uidx);
    own_nic->srqs[handle] = queue;
    count_in_parents(&queue, +1);
    totals.live_srqs++;
    *out = (struct ib_uverbs_create_srq_resp){.srq_handle = handle, .max_wr = size.max_wr, .max_sge = size.max_sge, .srqn = 1 + handle};
    ((struct mlx5_ib_create_srq_resp *)(out + 1))->srqn = out->srqn;
    return 0;
}

int create_srq(const struct ib_uverbs_create_srq *in, struct ib_uverbs_create_srq_resp *out) {
    return create((struct srq_context){.pd = in->pd_handle}, (struct ibv_srq_attr){in->max_wr, in->max_sge, 0}, (const void *)(in + 1), out);
}

int create_xrc_queue(const struct ib_uverbs_create_xsrq *in, struct ib_uverbs_create_srq_resp *out) {
    if (in->srq_type != IBV_SRQT_XRC) return EOPNOTSUPP;
    struct srq_context queue = {.pd = in->pd_handle, .cq = in->cq_handle, .xrcd = 1 + in->xrcd_handle};
    return create(queue, (struct ibv_srq_attr){in->max_wr, in->max_sge, 0}, (const void *)(in + 1), out);
}

int destroy_srq(uint32_t handle) {
    if (qps_of_srq[handle]) return violation("SRQ destroyed before its QPs", EBUSY);
    count_in_parents(&own_nic->srqs[handle], -1);
    own_nic->srqs[handle].xrcd = 0;
    return_handle(&handles, handle);
    totals.live_srqs--;
    return 0;
}

void count_in_srq(uint32_t handle, long change) {
    qps_of_srq[handle] += change;
}
