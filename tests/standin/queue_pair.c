/* Queue pairs, and the rules of ibv_modify_qp(3) for taking them from RESET to RTS. */
#include "standin.h"

enum {
    RC_TO_RECEIVE = IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
    RC_TO_SEND = IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY,
};

static void count_in_parents(struct ibv_qp *qp, long change) {
    ((struct pd *)qp->pd)->children += change;
    ((struct cq *)qp->send_cq)->children += change;
    if (qp->recv_cq) ((struct cq *)qp->recv_cq)->children += change;
}

struct ibv_qp *ibv_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *wanted) {
    const struct ibv_qp_cap *capacity = &wanted->cap;
    /* No violation: trying is the only way to learn this limit. */
    if (capacity->max_inline_data > MAX_INLINE_BYTES) return no_object(EINVAL);
    if (capacity->max_send_wr > MAX_QUEUE_DEPTH || capacity->max_recv_wr > MAX_QUEUE_DEPTH || capacity->max_send_sge > MAX_SGES)
        return no_object(violation("QP capacity is above the device's limits", EINVAL));
    if (totals.live_qps++ >= settings.max_qps) {
        totals.live_qps--;
        return no_object(ENOMEM);
    }
    struct qp *qp = allocate(1, sizeof *qp);
    qp->verbs = (struct ibv_qp){
        .context = pd->context,
        .qp_context = wanted->qp_context,
        .pd = pd,
        .send_cq = wanted->send_cq,
        .recv_cq = wanted->recv_cq,
        .qp_num = (256 + totals.qps++) % (1 << 24),
        .qp_type = wanted->qp_type,
        .state = IBV_QPS_RESET,
    };
    qp->capacity = *capacity;
    qp->signals_all = wanted->sq_sig_all;
    count_in_parents(&qp->verbs, 1);
    return &qp->verbs;
}

int ibv_destroy_qp(struct ibv_qp *verbs) {
    struct qp *qp = (struct qp *)verbs;
    forget_completions(qp);
    uncache_qp(qp);
    count_in_parents(verbs, -1);
    /* Added only now, so that posting touches nothing that threads share. */
    totals.ops += qp->posted;
    totals.doorbells += qp->doorbells;
    totals.qps_used += qp->posted != 0;
    totals.live_qps--;
    free(qp);
    return 0;
}

static int required_attributes(enum ibv_qp_type type, enum ibv_qp_state state) {
    switch (state) {
    case IBV_QPS_INIT:
        return IBV_QP_PORT | IBV_QP_PKEY_INDEX | (type == IBV_QPT_UD ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS);
    case IBV_QPS_RTR:
        if (type == IBV_QPT_UD) return 0;
        return IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN | (type == IBV_QPT_RC ? RC_TO_RECEIVE : 0);
    case IBV_QPS_RTS:
        return IBV_QP_SQ_PSN | (type == IBV_QPT_RC ? RC_TO_SEND : 0);
    default:
        return 0;
    }
}

static int check_transition(const struct ibv_qp *qp, enum ibv_qp_state to, int mask) {
    bool stays = to == qp->state && to != IBV_QPS_RTR;
    if (stays || to == IBV_QPS_RESET || to == IBV_QPS_ERR) return 0;
    if (to != qp->state + 1) return violation("QP state is out of order", EINVAL);
    if (required_attributes(qp->qp_type, to) & ~mask) return violation("transition lacks a required attribute", EINVAL);
    return 0;
}

static int check_attributes(const struct ibv_qp *qp, const struct ibv_qp_attr *given, int mask) {
    if (qp->qp_type != IBV_QPT_RC && mask & (RC_TO_RECEIVE | RC_TO_SEND)) return violation("RC attribute on a UC or UD QP", EINVAL);
    if (mask & IBV_QP_PATH_MTU && given->path_mtu > settings.mtu) return violation("path MTU is above the port's", EINVAL);
    if (mask & IBV_QP_MAX_QP_RD_ATOMIC && given->max_rd_atomic > MAX_RD_ATOMIC)
        return violation("max_rd_atomic is above the device's limit", EINVAL);
    if (mask & IBV_QP_MAX_DEST_RD_ATOMIC && given->max_dest_rd_atomic > MAX_RD_ATOMIC)
        return violation("max_dest_rd_atomic is above the device's limit", EINVAL);
    return mask & IBV_QP_AV ? check_address(&given->ah_attr) : 0;
}

int ibv_modify_qp(struct ibv_qp *verbs, struct ibv_qp_attr *given, int mask) {
    struct qp *qp = (struct qp *)verbs;
    enum ibv_qp_state state = mask & IBV_QP_STATE ? given->qp_state : verbs->state;
    if (check_transition(verbs, state, mask) || check_attributes(verbs, given, mask)) return EINVAL;
    if (mask & IBV_QP_PATH_MTU) qp->path_mtu = given->path_mtu;
    if (mask & IBV_QP_MAX_QP_RD_ATOMIC) qp->rd_atomic = given->max_rd_atomic;
    if (state == IBV_QPS_RESET) forget_completions(qp);
    verbs->state = state;
    return 0;
}

int ibv_query_qp(struct ibv_qp *verbs, struct ibv_qp_attr *now, UNUSED int mask, struct ibv_qp_init_attr *created) {
    const struct qp *qp = (struct qp *)verbs;
    *now = (struct ibv_qp_attr){
        .qp_state = verbs->state,
        .cur_qp_state = verbs->state,
        .cap = qp->capacity,
        .path_mtu = qp->path_mtu,
        .max_rd_atomic = qp->rd_atomic,
    };
    *created = (struct ibv_qp_init_attr){
        .qp_type = verbs->qp_type,
        .send_cq = verbs->send_cq,
        .recv_cq = verbs->recv_cq,
        .cap = qp->capacity,
        .sq_sig_all = qp->signals_all,
    };
    return 0;
}

int ibv_query_qp_data_in_order(UNUSED struct ibv_qp *qp, UNUSED enum ibv_wr_opcode opcode, UNUSED uint32_t flags) {
    return 0;
}
