/* The rules for taking a QP from RESET to RTS: those of ibv_modify_qp(3), and for XRC and DC those of the kernel. */
#include "standin.h"

enum {
    PORT = IBV_QP_PORT | IBV_QP_PKEY_INDEX,
    OPEN_PORT = PORT | IBV_QP_ACCESS_FLAGS,
    CONNECTION = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN,
    RESPONDER = IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
    RETRIES = IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY,
    REQUESTER = IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | RETRIES,
    /* No set of attributes leads to that state. */
    NEVER = -1,
};

/* For INIT, RTR and RTS, what a type must be given and what else it may be. */
static const struct rule {
    int required[3], optional[3];
} RULES[UINT8_MAX + 1] = {
    [IBV_QPT_RC] = {{OPEN_PORT, CONNECTION | RESPONDER, REQUESTER}, {0, IBV_QP_ACCESS_FLAGS | IBV_QP_PKEY_INDEX, IBV_QP_ACCESS_FLAGS | IBV_QP_MIN_RNR_TIMER}},
    [IBV_QPT_UC] = {{OPEN_PORT, CONNECTION, IBV_QP_SQ_PSN}, {0, IBV_QP_ACCESS_FLAGS | IBV_QP_PKEY_INDEX, IBV_QP_ACCESS_FLAGS}},
    [IBV_QPT_UD] = {{PORT | IBV_QP_QKEY, 0, IBV_QP_SQ_PSN}, {0, IBV_QP_PKEY_INDEX | IBV_QP_QKEY, IBV_QP_QKEY}},
    /* uverbs drops the attributes of XRC's other half. */
    [IBV_QPT_XRC_SEND] = {{OPEN_PORT, CONNECTION, REQUESTER}, {0, RESPONDER, 0}},
    [IBV_QPT_XRC_RECV] = {{OPEN_PORT, CONNECTION | RESPONDER, IBV_QP_SQ_PSN | IBV_QP_TIMEOUT}, {0, 0, RETRIES}},
    [QPT_DCI] = {{PORT, IBV_QP_PATH_MTU, REQUESTER}, {0, IBV_QP_AV | IBV_QP_PKEY_INDEX, IBV_QP_MIN_RNR_TIMER}},
    [QPT_DCT] = {{OPEN_PORT, IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_MIN_RNR_TIMER, NEVER}, {0, 0, 0}},
};

static int check_mask(const struct qp_context *qp, enum ibv_qp_state to, int mask) {
    bool stays = to == qp->state && to != IBV_QPS_RTR;
    if (stays || to == IBV_QPS_RESET || to == IBV_QPS_ERR) return 0;
    if (to != qp->state + 1u || to > IBV_QPS_RTS) return violation("QP state is out of order", EINVAL);
    int required = RULES[qp->type].required[to - IBV_QPS_INIT], optional = RULES[qp->type].optional[to - IBV_QPS_INIT];
    if (mask & ~(required | optional | IBV_QP_STATE)) return violation("transition has an attribute that this type of QP does not take", EINVAL);
    if (required & ~mask) return violation("transition lacks a required attribute", EINVAL);
    return 0;
}

static int check_values(const struct ib_uverbs_modify_qp *given) {
    uint32_t mask = given->attr_mask;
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

/* No query tells of these two, so asking breaks no rule. */
static int check_dc(const struct qp_context *qp, enum ibv_qp_state to, const struct ib_uverbs_modify_qp *given) {
    if (qp->type == QPT_DCT && to == IBV_QPS_RTR && !settings.has_dc_targets) return EINVAL;
    if (qp->type == QPT_DCI && to == IBV_QPS_RTS && given->max_rd_atomic > settings.dc_rd_atomic) return EINVAL;
    return 0;
}

int check_transition(const struct qp_context *qp, enum ibv_qp_state to, const struct ib_uverbs_modify_qp *given) {
    int error = check_mask(qp, to, given->attr_mask);
    if (!error) error = check_values(given);
    return error ? error : check_dc(qp, to, given);
}
