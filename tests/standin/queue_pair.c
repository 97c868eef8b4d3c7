/* Queue pairs, and the rules of ibv_modify_qp(3) for taking them from RESET to RTS. */
#include "standin.h"

enum {
    RC_TO_RECEIVE = IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
    RC_TO_SEND = IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY,
    CONNECTED_ONLY = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN,
};

struct send_queue send_queues[MAX_QPS];
static struct handles handles = {.most = MAX_QPS};

static void count_in_parents(uint32_t handle, long change) {
    const struct qp_context *qp = &own_nic->qps[handle];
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

int create_qp(const struct ib_uverbs_ex_create_qp *in, const struct mlx5_ib_create_qp *rings, struct ib_uverbs_create_qp_resp *out) {
    if (in->qp_type != IBV_QPT_RC && in->qp_type != IBV_QPT_UD && !(in->qp_type == IBV_QPT_UC && settings.has_uc)) return EOPNOTSUPP;
    if (in->qp_type == IBV_QPT_UC && in->is_srq) return violation("UC QP has an SRQ", EINVAL);
    if (check_rings(rings)) return EINVAL;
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
        .type = in->qp_type,
    };
    own_nic->qps[handle] = (struct qp_context){
        .own_receives = {.ring = rings->buf_addr,
                         .doorbell_record = rings->db_addr,
                         .entries = rings->rq_wqe_count,
                         .entry_shift = rings->rq_wqe_shift},
        .user_index = htobe32(rings->uidx),
        .pd = in->pd_handle,
        .receive_cq = in->recv_cq_handle,
        .srq = in->is_srq ? 1 + in->srq_handle : 0,
        .type = in->qp_type,
    };
    count_in_parents(handle, +1);
    totals.qps++;
    totals.live_qps++;
    *out = (struct ib_uverbs_create_qp_resp){
        .qp_handle = handle,
        .qpn = FIRST_QP_NUMBER + handle,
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
    forget_completions(cqs[queue->cq], handle);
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

static int required_attributes(enum ibv_qp_type type, enum ibv_qp_state state) {
    switch (state) {
    case IBV_QPS_INIT:
        return IBV_QP_PORT | IBV_QP_PKEY_INDEX | (type == IBV_QPT_UD ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS);
    case IBV_QPS_RTR:
        if (type == IBV_QPT_UD) return 0;
        return CONNECTED_ONLY | (type == IBV_QPT_RC ? RC_TO_RECEIVE : 0);
    case IBV_QPS_RTS:
        return IBV_QP_SQ_PSN | (type == IBV_QPT_RC ? RC_TO_SEND : 0);
    default:
        return 0;
    }
}

static int check_transition(const struct qp_context *qp, enum ibv_qp_state to, int mask) {
    bool stays = to == qp->state && to != IBV_QPS_RTR;
    if (stays || to == IBV_QPS_RESET || to == IBV_QPS_ERR) return 0;
    if (to != qp->state + 1u) return violation("QP state is out of order", EINVAL);
    if (required_attributes(qp->type, to) & ~mask) return violation("transition lacks a required attribute", EINVAL);
    return 0;
}

static int check_attributes(const struct qp_context *qp, const struct ib_uverbs_modify_qp *given) {
    uint32_t mask = given->attr_mask;
    if (qp->type != IBV_QPT_RC && mask & (RC_TO_RECEIVE | RC_TO_SEND)) return violation("RC attribute on a UC or UD QP", EINVAL);
    if (qp->type == IBV_QPT_UD && mask & CONNECTED_ONLY) return violation("a connection's attribute on a UD QP", EINVAL);
    if (mask & IBV_QP_PORT && given->port_num != 1) return violation("the device has no such port", EINVAL);
    if (mask & IBV_QP_PKEY_INDEX && given->pkey_index >= PKEY_TABLE_LENGTH) return violation("the port has no such partition key", EINVAL);
    if (mask & IBV_QP_PATH_MTU && given->path_mtu > settings.mtu) return violation("path MTU is above the port's", EINVAL);
    if (mask & IBV_QP_MAX_QP_RD_ATOMIC && given->max_rd_atomic > MAX_RD_ATOMIC)
        return violation("max_rd_atomic is above the device's limit", EINVAL);
    if (mask & IBV_QP_MAX_DEST_RD_ATOMIC && given->max_dest_rd_atomic > MAX_RD_ATOMIC)
        return violation("max_dest_rd_atomic is above the device's limit", EINVAL);
    if (!(mask & IBV_QP_AV)) return 0;
    const struct ib_uverbs_qp_dest *peer = &given->dest;
    return check_address((struct address){peer->dgid, peer->dlid, peer->sgid_index, peer->hop_limit, peer->is_global});
}

int modify_qp(const struct ib_uverbs_modify_qp *given) {
    struct qp_context *qp = &own_nic->qps[given->qp_handle];
    struct send_queue *queue = &send_queues[given->qp_handle];
    uint32_t mask = given->attr_mask;
    enum ibv_qp_state state = mask & IBV_QP_STATE ? given->qp_state : qp->state;
    int error = check_transition(qp, state, mask);
    if (!error) error = check_attributes(qp, given);
    if (error) return error;

    if (state == IBV_QPS_RTR) forget_dead_nics();
    if (mask & IBV_QP_AV) {
        qp->peer_host = host_at(given->dest.dgid, given->dest.dlid);
        queue->peer = nic_of(qp->peer_host);
    }
    if (mask & IBV_QP_DEST_QPN) qp->peer_qp = given->dest_qp_num - FIRST_QP_NUMBER;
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
