/* Queue pairs: making them, changing their attributes and destroying them. */
#include "standin.h"

struct send_queue send_queues[MAX_QPS];
static struct handles handles = {.most = MAX_QPS};

static void count_in_parents(uint32_t handle, long change) {
    const struct qp_context *qp = &own_nic->qps[handle];
    if (qp->xrcd) return count_in_xrcd(qp->xrcd - 1, change);
    count_in_pd(qp->pd, change);
    cqs[send_queues[handle].cq]->qps += change;
    cqs[qp->receive_cq]->qps += change;
    if (qp->srq) count_in_srq(qp->srq - 1, change);
    if (qp->srq || qp->own_receives.entries) cqs[qp->receive_cq]->receiving_qps += change;
}

/* A program that allocates its own rings must keep to what the hardware can address. */
static int check_rings(const struct mlx5_ib_create_qp *rings) {
    if (rings->buf_addr % MLX5_SEND_WQE_BB != 0) return violation("a QP's ring is not aligned to 64 B", EINVAL);
    if (rings->db_addr % 8 != 0) return violation("a doorbell record is not aligned to 8 B", EINVAL);
    if (*(const uint64_t *)(uintptr_t)rings->db_addr) return violation("a new doorbell record is not zero", EINVAL);
    return 0;
}

/* Gives 0 for a type that the device lacks. */
static uint8_t type_of(uint8_t wanted, uint32_t flags) {
    switch (wanted) {
    case IBV_QPT_RC:
    case IBV_QPT_UD:
        return wanted;
    case IBV_QPT_UC:
        return settings.has_uc ? wanted : 0;
    case IBV_QPT_XRC_SEND:
    case IBV_QPT_XRC_RECV:
        return settings.has_xrc_and_dc ? wanted : 0;
    case IBV_QPT_DRIVER:
        return !settings.has_xrc_and_dc ? 0 : flags & MLX5_QP_FLAG_TYPE_DCT ? QPT_DCT : QPT_DCI;
    default:
        return 0;
    }
}

int create_qp(const struct ib_uverbs_ex_create_qp *in, const struct mlx5_ib_create_qp *rings, struct ib_uverbs_create_qp_resp *out) {
    uint8_t type = type_of(in->qp_type, rings->flags);
    if (!type) return EOPNOTSUPP;
    if (type == IBV_QPT_UC && in->is_srq) return violation("UC QP has an SRQ", EINVAL);
    if (type == QPT_DCT && !in->is_srq) return violation("DC target has no SRQ", EINVAL);
    if (type == QPT_DCI && (in->is_srq || rings->rq_wqe_count)) return violation("DC initiator has a receive queue", EINVAL);
    if (!is_target(type) && check_rings(rings)) return EINVAL;
    uint32_t handle;
    if (totals.live_qps >= settings.max_qps || !take_handle(&handles, &handle)) return ENOMEM;

    /* The receive ring comes first in the QP's buffer. */
    send_queues[handle] = (struct send_queue){
        .ring = (const uint8_t *)(uintptr_t)rings->buf_addr + (rings->rq_wqe_count << rings->rq_wqe_shift),
        .doorbell_record = (const __be32 *)(uintptr_t)rings->db_addr + MLX5_SND_DBR,
        .last_block = rings->sq_wqe_count - 1,
        .user_index = htobe32(rings->uidx),
        .pd = in->pd_handle,
        .cq = in->send_cq_handle,
        .type = type,
    };
    own_nic->qps[handle] = (struct qp_context){
        .own_receives = {.ring = rings->buf_addr,
                         .doorbell_record = rings->db_addr,
                         .entries = rings->rq_wqe_count,
                         .entry_shift = rings->rq_wqe_shift},
        .user_index = htobe32(rings->uidx),
        .pd = in->pd_handle,
        .receive_cq = type == IBV_QPT_XRC_SEND ? in->send_cq_handle : in->recv_cq_handle,
        /* The command has one field for both kinds of domain. */
        .xrcd = type == IBV_QPT_XRC_RECV ? 1 + in->pd_handle : 0,
        .dc_key = rings->access_key,
        .srq = in->is_srq ? 1 + in->srq_handle : 0,
        .type = type,
    };
    count_in_parents(handle, +1);
    totals.qps++;
    totals.live_qps++;
    *out = (struct ib_uverbs_create_qp_resp){
        .qp_handle = handle,
        /* A DC target gets its number when it is ready to receive. */
        .qpn = type == QPT_DCT ? 0 : FIRST_QP_NUMBER + handle,
        .max_send_wr = in->max_send_wr,
        .max_recv_wr = in->max_recv_wr,
        .max_send_sge = in->max_send_sge,
        .max_recv_sge = in->max_recv_sge,
        .max_inline_data = in->max_inline_data,
    };
    return 0;
}

/* Under the NIC's lock, so that no peer is halfway through a delivery when the QP's rings are freed. */
void set_qp_state(uint32_t handle, enum ibv_qp_state state) {
    lock_shared(&own_nic->lock);
    send_queues[handle].state = own_nic->qps[handle].state = state;
    unlock_shared(&own_nic->lock);
}

static void reset(uint32_t handle) {
    struct send_queue *queue = &send_queues[handle];
    set_qp_state(handle, IBV_QPS_RESET);
    if (!is_target(queue->type)) forget_completions(cqs[queue->cq], handle);
    queue->next_block = queue->retry_at_ns = 0;
    own_nic->qps[handle].own_receives.consumed = own_nic->qps[handle].own_receives.next_entry = 0;
}

int destroy_qp(uint32_t handle) {
    reset(handle);
    uncache_qp(handle);
    count_in_parents(handle, -1);
    /* Added only now, so that posting touches nothing that threads share. */
    totals.ops += send_queues[handle].requests;
    totals.qps_used += send_queues[handle].requests != 0;
    totals.live_qps--;
    return_handle(&handles, handle);
    return 0;
}

int modify_qp(const struct ib_uverbs_modify_qp *given) {
    struct qp_context *qp = &own_nic->qps[given->qp_handle];
    struct send_queue *queue = &send_queues[given->qp_handle];
    uint32_t mask = given->attr_mask;
    enum ibv_qp_state state = mask & IBV_QP_STATE ? given->qp_state : qp->state;
    int error = check_transition(qp, state, given);
    if (error) return error;

    if (state == IBV_QPS_RTR) forget_dead_nics();
    if (mask & IBV_QP_DEST_QPN) {
        qp->peer_host = host_at(given->dest.dgid, given->dest.dlid);
        queue->peer = nic_of(qp->peer_host);
        qp->peer_qp = given->dest_qp_num - FIRST_QP_NUMBER;
    }
    if (mask & IBV_QP_ACCESS_FLAGS) qp->access = given->qp_access_flags;
    if (mask & IBV_QP_QKEY) qp->qkey = given->qkey;
    if (mask & IBV_QP_MIN_RNR_TIMER) qp->rnr_timer = given->min_rnr_timer;
    if (mask & IBV_QP_MAX_DEST_RD_ATOMIC) qp->rd_atomic = given->max_dest_rd_atomic;
    if (mask & IBV_QP_PKEY_INDEX) queue->is_limited_member = is_limited_member(given->pkey_index);
    if (mask & IBV_QP_MAX_QP_RD_ATOMIC) queue->rd_atomic = given->max_rd_atomic;
    if (mask & IBV_QP_TIMEOUT) queue->ack_timeout = given->timeout;
    if (mask & IBV_QP_RNR_RETRY) queue->rnr_retries = given->rnr_retry;
    if (state == IBV_QPS_RESET) reset(given->qp_handle);
    set_qp_state(given->qp_handle, state);
    return 0;
}

/* The provider adds the sizes of the queues. */
int query_qp(uint32_t handle, struct ib_uverbs_query_qp_resp *out) {
    const struct send_queue *queue = &send_queues[handle];
    *out = (struct ib_uverbs_query_qp_resp){
        .qp_state = queue->state,
        .cur_qp_state = queue->state,
        .port_num = 1,
        .max_rd_atomic = queue->rd_atomic,
        .timeout = queue->ack_timeout,
    };
    return 0;
}
