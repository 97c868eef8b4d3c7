/* Completion queues, and the completions of sends. */
#include "standin.h"

struct cq *cqs[MAX_CQS];
static struct handles handles = {.most = MAX_CQS};

int create_cq(int file, uint32_t entries, const struct mlx5_ib_create_cq *rings, struct ib_uverbs_create_cq_resp *out,
              struct mlx5_ib_create_cq_resp *number_out) {
    if (entries > MAX_CQ_ENTRIES) return violation("CQ size is outside the device's limits", EINVAL);
    if (rings->cqe_size != sizeof(struct mlx5_cqe64)) return EOPNOTSUPP;
    uint32_t handle;
    if (!take_handle(&handles, &handle)) return ENOMEM;
    /* The provider has rounded the size up to one less than a power of two. */
    own_nic->cqs[handle] = (struct cq_context){.ring = rings->buf_addr, .doorbell_record = rings->db_addr, .entries = entries + 1};
    cqs[handle] = allocate(1, sizeof(struct cq));
    *cqs[handle] = (struct cq){.context = &own_nic->cqs[handle], .owner = file};
    totals.live_cqs++;
    *out = (struct ib_uverbs_create_cq_resp){.cq_handle = handle, .cqe = entries};
    number_out->cqn = handle;
    return 0;
}

int destroy_cq(uint32_t handle) {
    struct cq *cq = cqs[handle];
    if (cq->qps) return violation("CQ destroyed before its QPs", EBUSY);
    totals.doorbells += cq->doorbells;
    totals.live_cqs--;
    free(cq->waiting);
    free(cq->held);
    free(cq);
    cqs[handle] = NULL;
    return_handle(&handles, handle);
    return 0;
}

bool context_has_cqs(int file) {
    for (uint32_t handle = 0; handle < handles.issued; handle++)
        if (cqs[handle] && cqs[handle]->owner == file) return true;
    return false;
}

uint64_t claim_cq_slot(struct cq_context *cq, __be32 consumed, uint8_t *op_own) {
    const uint32_t counter_mask = 0xffffff;
    if (((cq->written - be32toh(consumed)) & counter_mask) >= cq->entries) return violation("completion queue overrun", 0);
    /* The bit flips with each lap of the ring. */
    *op_own |= (cq->written & cq->entries) != 0;
    return cq->ring + (cq->written++ & (cq->entries - 1)) * sizeof(struct mlx5_cqe64);
}

static void write_entry(struct cq *cq, struct completion completion) {
    /* Peers write the completions of receives. */
    bool is_shared_with_peers = cq->receiving_qps > 0;
    if (is_shared_with_peers) lock_shared(&own_nic->lock);
    uint8_t op_own = (completion.syndrome ? MLX5_CQE_REQ_ERR : MLX5_CQE_REQ) << 4;
    __be32 consumed = *(const volatile __be32 *)(uintptr_t)cq->context->doorbell_record;
    struct mlx5_cqe64 *entry = (void *)(uintptr_t)claim_cq_slot(cq->context, consumed, &op_own);
    if (entry) {
        entry->srqn_uidx = send_queues[completion.qp].user_index;
        entry->byte_cnt = htobe32(completion.bytes);
        entry->sop_drop_qpn = htobe32((uint32_t)completion.opcode << 24 | (FIRST_QP_NUMBER + completion.qp));
        entry->wqe_counter = htobe16(completion.block);
        ((struct mlx5_err_cqe *)entry)->syndrome = completion.syndrome;
        entry->op_own = op_own;
    }
    if (is_shared_with_peers) unlock_shared(&own_nic->lock);
}

static struct completion *held_at(const struct cq *cq, uint32_t position) {
    return &cq->held[(cq->held_first + position) & (cq->held_room - 1)];
}

static void make_room_to_hold(struct cq *cq) {
    uint32_t room = cq->held_room ? 2 * cq->held_room : 64;
    struct completion *larger = allocate(room, sizeof *larger);
    for (uint32_t position = 0; position < cq->held_count; position++) larger[position] = *held_at(cq, position);
    free(cq->held);
    cq->held = larger;
    cq->held_first = 0;
    cq->held_room = room;
}

/* A QP's completions keep their order, so a late one holds back those behind it. Other QPs' pass it. */
void complete(struct cq *cq, struct completion completion) {
    if (completion.due_ns == 0 && cq->held_count == 0) return write_entry(cq, completion);
    if (cq->held_count == cq->held_room) make_room_to_hold(cq);
    uint32_t place = cq->held_count++;
    for (; place > 0 && held_at(cq, place - 1)->due_ns > completion.due_ns; place--) {
        const struct completion *earlier = held_at(cq, place - 1);
        if (earlier->qp == completion.qp) {
            completion.due_ns = earlier->due_ns;
            break;
        }
        *held_at(cq, place) = *earlier;
    }
    *held_at(cq, place) = completion;
}

void release_due_completions(struct cq *cq) {
    for (uint64_t now = now_ns(); cq->held_count > 0 && held_at(cq, 0)->due_ns <= now; cq->held_first++, cq->held_count--)
        write_entry(cq, *held_at(cq, 0));
}

/* The provider itself removes those that are already in the ring. */
void forget_completions(struct cq *cq, uint32_t qp) {
    uint32_t kept = 0;
    for (uint32_t position = 0; position < cq->held_count; position++)
        if (held_at(cq, position)->qp != qp) *held_at(cq, kept++) = *held_at(cq, position);
    cq->held_count = kept;

    kept = 0;
    for (uint32_t position = 0; position < cq->waiting_count; position++)
        if (cq->waiting[position] != qp) cq->waiting[kept++] = cq->waiting[position];
    cq->waiting_count = kept;
}
