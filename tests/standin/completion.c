/* Completion queues. post.c adds to them. */
#include "standin.h"

struct ibv_cq *ibv_create_cq(struct ibv_context *context, int entries, void *user_data,
                             UNUSED struct ibv_comp_channel *channel, UNUSED int vector) {
    if (entries < 1 || entries > MAX_CQ_ENTRIES) return no_object(violation("CQ size is outside the device's limits", EINVAL));
    /* mlx5 rounds up in the same way. */
    int slots = 2;
    while (slots <= entries) slots *= 2;
    struct cq *cq = allocate(1, sizeof *cq);
    cq->verbs = (struct ibv_cq){.context = context, .cq_context = user_data, .cqe = slots - 1};
    cq->ring = allocate(slots, sizeof *cq->ring);
    cq->mask = slots - 1;
    ((struct context *)context)->children++;
    totals.live_cqs++;
    return &cq->verbs;
}

int ibv_destroy_cq(struct ibv_cq *verbs) {
    struct cq *cq = (struct cq *)verbs;
    if (cq->children) return violation("CQ destroyed before its QPs", EBUSY);
    ((struct context *)verbs->context)->children--;
    totals.live_cqs--;
    free(cq->ring);
    free(cq);
    return 0;
}

int poll_cq(struct ibv_cq *verbs, int room, struct ibv_wc *out) {
    struct cq *cq = (struct cq *)verbs;
    uint64_t now = settings.timed ? now_ns() : 0, next = cq->taken, end = cq->added;
    int count = 0;
    for (; next != end && count < room; next++) {
        const struct completion *done = &cq->ring[next & cq->mask];
        if (done->due_ns > now) break;
        if (!done->qp) continue;
        done->qp->freed = done->frees;
        out[count++] = (struct ibv_wc){
            .wr_id = done->id,
            .qp_num = done->qp->verbs.qp_num,
            .status = done->status,
            .opcode = done->opcode,
            .byte_len = done->bytes,
        };
    }
    cq->taken = next;
    return count;
}

void forget_completions(struct qp *qp) {
    if (qp->freed == qp->posted) return;
    struct cq *cq = (struct cq *)qp->verbs.send_cq;
    for (uint64_t next = cq->taken; next != cq->added; next++) {
        struct completion *pending = &cq->ring[next & cq->mask];
        if (pending->qp == qp) pending->qp = NULL;
    }
    qp->freed = qp->posted;
}

int ibv_resize_cq(UNUSED struct ibv_cq *cq, UNUSED int entries) {
    return errno = EOPNOTSUPP;
}

struct ibv_comp_channel *ibv_create_comp_channel(UNUSED struct ibv_context *context) {
    return no_object(EOPNOTSUPP);
}
