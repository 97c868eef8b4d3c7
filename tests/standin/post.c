/* Posting. A request is carried out at once; only its completion is held back. */
#include "standin.h"

#include <sched.h>

/* A thread that has rung this many doorbells is a worker, and should be pinned. */
enum { WORKER_DOORBELLS = 100 };

static const uint8_t COMPLETION_OPCODES[8] = {
    [IBV_WR_RDMA_WRITE] = IBV_WC_RDMA_WRITE,
    [IBV_WR_RDMA_WRITE_WITH_IMM] = IBV_WC_RDMA_WRITE,
    [IBV_WR_SEND] = IBV_WC_SEND,
    [IBV_WR_SEND_WITH_IMM] = IBV_WC_SEND,
    [IBV_WR_RDMA_READ] = IBV_WC_RDMA_READ,
    [IBV_WR_ATOMIC_CMP_AND_SWP] = IBV_WC_COMP_SWAP,
    [IBV_WR_ATOMIC_FETCH_AND_ADD] = IBV_WC_FETCH_ADD,
};

struct outcome {
    enum ibv_wc_status status;
    uint32_t bytes;
    uint64_t due_ns;
};

__attribute__((cold, noinline)) static void check_pinning(void) {
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0 && CPU_COUNT(&allowed) != 1) totals.unpinned_threads++;
}

static inline void ring_doorbell(struct qp *qp) {
    static _Thread_local uint64_t by_this_thread;
    qp->doorbells++;
    if (++by_this_thread == WORKER_DOORBELLS) check_pinning();
}

/* Polling a completion frees the slots up to its own, and nothing else frees any. */
static inline int check_room(const struct qp *qp) {
    return qp->posted - qp->freed < qp->capacity.max_send_wr ? 0 : violation("send queue overflow", ENOMEM);
}

static inline void complete(struct qp *qp, const struct ibv_send_wr *request, struct outcome outcome) {
    qp->posted++;
    if (!(request->send_flags & IBV_SEND_SIGNALED) && !qp->signals_all && outcome.status == IBV_WC_SUCCESS) return;
    struct cq *cq = (struct cq *)qp->verbs.send_cq;
    if (cq->added - cq->taken > cq->mask) {
        violation("completion queue overrun", 0);
        return;
    }
    cq->ring[cq->added++ & cq->mask] = (struct completion){
        .qp = qp,
        .id = request->wr_id,
        .frees = qp->posted,
        .due_ns = outcome.due_ns,
        .bytes = outcome.bytes,
        .status = outcome.status,
        .opcode = COMPLETION_OPCODES[request->opcode % sizeof COMPLETION_OPCODES],
    };
}

/* Only the queues' accounts are kept, so that what gets timed is the caller. */
int post_bare(struct ibv_qp *verbs, struct ibv_send_wr *request, struct ibv_send_wr **refused) {
    struct qp *qp = (struct qp *)verbs;
    ring_doorbell(qp);
    for (; request; request = request->next) {
        if (check_room(qp)) {
            *refused = request;
            return ENOMEM;
        }
        complete(qp, request, (struct outcome){.status = IBV_WC_SUCCESS});
    }
    return 0;
}

static int check_operation(const struct qp *qp, const struct ibv_send_wr *request, uint32_t bytes) {
    if (qp->verbs.state != IBV_QPS_RTS && qp->verbs.state != IBV_QPS_ERR) return violation("send posted before RTS", EINVAL);
    if (request->opcode > IBV_WR_ATOMIC_FETCH_AND_ADD) return violation("opcode is not supported", EINVAL);
    if (qp->verbs.qp_type == IBV_QPT_UD) {
        if (!is_send(request)) return violation("one-sided request on UD", EINVAL);
        if (bytes > 128u << settings.mtu) return violation("UD message is longer than the MTU", EINVAL);
    }
    if (request->opcode == IBV_WR_RDMA_READ || is_atomic(request)) {
        if (qp->verbs.qp_type != IBV_QPT_RC) return violation("READ or atomic on UC", EINVAL);
        if (qp->rd_atomic == 0) return violation("READ or atomic while max_rd_atomic is 0", EINVAL);
        if (request->send_flags & IBV_SEND_INLINE) return violation("READ or atomic marked inline", EINVAL);
    }
    if (is_atomic(request) && (bytes != 8 || target_of(request).address % 8 != 0))
        return violation("atomic is not on 8 aligned bytes", EINVAL);
    return 0;
}

static int check_buffers(const struct qp *qp, const struct ibv_send_wr *request, uint32_t bytes) {
    if ((uint32_t)request->num_sge > qp->capacity.max_send_sge) return violation("more SGEs than max_send_sge", EINVAL);
    if (request->send_flags & IBV_SEND_INLINE)
        return bytes <= qp->capacity.max_inline_data ? 0 : violation("inline payload is above max_inline_data", ENOMEM);
    for (int i = 0; i < request->num_sge; i++)
        if (check_local_buffer(qp->verbs.pd, &request->sg_list[i])) return EINVAL;
    return 0;
}

static enum ibv_wc_status carry_out(const struct qp *qp, const struct ibv_send_wr *request, uint32_t bytes) {
    static atomic_ulong attempts;
    if (qp->verbs.state == IBV_QPS_ERR) return IBV_WC_WR_FLUSH_ERR;
    if (settings.fail_after && attempts++ >= settings.fail_after) return IBV_WC_RETRY_EXC_ERR;
    return settings.moves_data ? move_data(request, bytes) : IBV_WC_SUCCESS;
}

int post_checked(struct ibv_qp *verbs, struct ibv_send_wr *request, struct ibv_send_wr **refused) {
    struct qp *qp = (struct qp *)verbs;
    ring_doorbell(qp);
    if (settings.cpu_ns) charge_cpu(qp);
    for (; request; request = request->next) {
        uint32_t bytes = 0;
        for (int i = 0; i < request->num_sge; i++) bytes += request->sg_list[i].length;
        int error = check_room(qp);
        if (!error) error = check_operation(qp, request, bytes);
        if (!error) error = check_buffers(qp, request, bytes);
        if (error) {
            *refused = request;
            return error;
        }
        struct outcome outcome = {.status = carry_out(qp, request, bytes), .bytes = bytes};
        if (outcome.status != IBV_WC_SUCCESS) verbs->state = IBV_QPS_ERR;
        if (settings.timed) outcome.due_ns = completion_time(qp, request, bytes);
        complete(qp, request, outcome);
    }
    return 0;
}

/* Nothing is ever delivered, so receives need not be kept. */
int post_receive(UNUSED struct ibv_qp *verbs, UNUSED struct ibv_recv_wr *request, UNUSED struct ibv_recv_wr **refused) {
    return 0;
}
