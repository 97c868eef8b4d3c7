/* The requester: it reads a send ring's entries, checks them and has them carried out.
 * The bytes move at once, and only the completion waits for the planted time. */
#include "standin.h"

/* An entry is made of 16 B segments, and takes whole 64 B blocks of the ring. */
enum { SEGMENT_BYTES = 16, SEGMENTS_PER_BLOCK = MLX5_SEND_WQE_BB / SEGMENT_BYTES, SEGMENT_COUNT_MASK = 63 };
enum { ACK_TIMEOUT_UNIT_NS = 4096, ACK_TRIES = 8, RNR_RETRY_FOR_EVER = 7 };

static const uint8_t *ring_end(const struct send_queue *queue) {
    return queue->ring + (queue->last_block + 1) * MLX5_SEND_WQE_BB;
}

/* A segment of the next entry, which may wrap around the ring. */
static const void *segment(const struct send_queue *queue, int index) {
    uint32_t block = (queue->next_block + index / SEGMENTS_PER_BLOCK) & queue->last_block;
    return queue->ring + block * MLX5_SEND_WQE_BB + index % SEGMENTS_PER_BLOCK * SEGMENT_BYTES;
}

static void decode_inline_payload(const struct send_queue *queue, const struct mlx5_wqe_inl_data_seg *header, struct request *request) {
    const uint8_t *start = (const uint8_t *)(header + 1);
    size_t until_end = ring_end(queue) - start;
    request->is_inline = true;
    request->bytes = be32toh(header->byte_count) & ~MLX5_INLINE_SEG;
    request->pieces[request->piece_count++] = (struct iovec){(void *)start, request->bytes < until_end ? request->bytes : until_end};
    if (request->bytes > until_end) request->pieces[request->piece_count++] = (struct iovec){(void *)queue->ring, request->bytes - until_end};
}

static void decode_payload(const struct send_queue *queue, int first, int end, struct request *request) {
    for (int index = first; index < end && request->piece_count < MAX_SGES; index++) {
        const struct mlx5_wqe_data_seg *buffer = segment(queue, index);
        uint32_t bytes = be32toh(buffer->byte_count);
        if (bytes & MLX5_INLINE_SEG) return decode_inline_payload(queue, (const void *)buffer, request);
        request->local_keys[request->piece_count] = be32toh(buffer->lkey);
        request->pieces[request->piece_count++] = (struct iovec){(void *)(uintptr_t)be64toh(buffer->addr), bytes};
        request->bytes += bytes;
    }
}

static void decode(uint32_t qp, int segments, struct request *request) {
    const struct send_queue *queue = &send_queues[qp];
    const struct mlx5_wqe_ctrl_seg *control = segment(queue, 0);
    int next = 1;
    request->immediate = control->imm;
    request->is_inline = false;
    request->bytes = request->piece_count = 0;
    request->peer = queue->peer;
    request->peer_qp = own_nic->qps[qp].peer_qp;
    if (queue->type == IBV_QPT_XRC_SEND) request->xrc_queue = be32toh(*(const __be32 *)segment(queue, next++));
    if (queue->type == IBV_QPT_UD || queue->type == QPT_DCI) {
        /* It fills the rest of the first block. */
        const struct mlx5_wqe_av *address = segment(queue, next);
        next += sizeof *address / SEGMENT_BYTES;
        request->peer = nic_of(host_at(address->rgid, be16toh(address->rlid)));
        request->peer_qp = (be32toh(address->dqp_dct) & 0xffffff) - FIRST_QP_NUMBER;
        request->qkey = be32toh(address->key.qkey.qkey);
        request->dc_key = be64toh(address->key.dc_key);
    }
    if (!is_send(request->opcode)) {
        const struct mlx5_wqe_raddr_seg *target = segment(queue, next++);
        request->remote_address = be64toh(target->raddr);
        request->remote_key = be32toh(target->rkey);
    }
    if (is_atomic(request->opcode)) {
        const struct mlx5_wqe_atomic_seg *operands = segment(queue, next++);
        request->operand = be64toh(operands->swap_add);
        request->compare = be64toh(operands->compare);
    }
    decode_payload(queue, next, segments, request);
}

static int check_operation(const struct send_queue *queue, const struct request *request) {
    const int refused = MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR;
    uint8_t opcode = request->opcode;
    if (!takes_a_receive(opcode) && !fetches(opcode) && opcode != MLX5_OPCODE_RDMA_WRITE) return violation("opcode is not supported", refused);
    if (queue->type == IBV_QPT_UD) {
        if (!is_send(opcode)) return violation("one-sided request on UD", refused);
        if (request->bytes > 128u << settings.mtu) return violation("UD message is longer than the MTU", MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR);
    }
    if (fetches(opcode)) {
        if (!is_acknowledged(queue->type)) return violation("READ or atomic on UC", refused);
        if (queue->rd_atomic == 0) return violation("READ or atomic while max_rd_atomic is 0", refused);
        if (request->is_inline) return violation("READ or atomic marked inline", refused);
    }
    if (is_atomic(opcode) && (request->bytes != 8 || request->remote_address % 8 != 0))
        return violation("atomic is not on 8 aligned bytes", MLX5_CQE_SYNDROME_REMOTE_INVAL_REQ_ERR);
    return DELIVERED;
}

static int check_local_buffers(const struct send_queue *queue, const struct request *request) {
    unsigned access = fetches(request->opcode) ? IBV_ACCESS_LOCAL_WRITE : 0;
    for (int i = 0; i < request->piece_count && !request->is_inline; i++)
        if (!region_grants(region_with(own_nic, request->local_keys[i]), queue->pd, request->pieces[i], access))
            return violation("local key does not grant this range or access", MLX5_CQE_SYNDROME_LOCAL_PROT_ERR);
    return DELIVERED;
}

/* The delays that ibv_modify_qp(3) lists for min_rnr_timer: they double with every second value, and 0 is the longest. */
static uint64_t rnr_delay_ns(uint8_t timer) {
    if (timer == 1) return 10000;
    unsigned step = timer == 0 ? 32 : timer;
    return (step % 2 ? UINT64_C(15000) : UINT64_C(10000)) << step / 2;
}

static int wait_for_receiver(uint32_t qp, const struct request *request) {
    struct send_queue *queue = &send_queues[qp];
    own_nic->counters[RNR_NAK_RETRY_ERR]++;
    if (queue->rnr_retries != RNR_RETRY_FOR_EVER && queue->rnr_tries++ == queue->rnr_retries) return MLX5_CQE_SYNDROME_RNR_RETRY_EXC_ERR;
    queue->retry_at_ns = now_ns() + rnr_delay_ns(request->peer->qps[request->peer_qp].rnr_timer);
    return RECEIVER_NOT_READY;
}

/* Whether this is the request that STANDIN_LOSE_EVERY picks. */
static bool is_lost(void) {
    static atomic_ulong requests;
    return settings.lose_every && ++requests % settings.lose_every == 0;
}

static bool has_failed_for_good(void) {
    static atomic_ulong requests;
    return settings.fail_after && requests++ >= settings.fail_after;
}

/* Returns what became of the next entry, and fills in its completion. */
static int carry_out(uint32_t qp, int segments, struct completion *completion) {
    struct send_queue *queue = &send_queues[qp];
    if (queue->state == IBV_QPS_ERR) return MLX5_CQE_SYNDROME_WR_FLUSH_ERR;
    if (queue->state != IBV_QPS_RTS) return violation("send posted before RTS", MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR);
    struct request request;
    request.opcode = completion->opcode;
    decode(qp, segments, &request);
    completion->bytes = request.bytes;
    int outcome = check_operation(queue, &request);
    if (outcome == DELIVERED) outcome = check_local_buffers(queue, &request);
    if (outcome != DELIVERED) return outcome;
    if (has_failed_for_good()) return MLX5_CQE_SYNDROME_TRANSPORT_RETRY_EXC_ERR;

    bool is_reliable = is_acknowledged(queue->type), is_first_try_lost = is_lost();
    bool reaches_responder = settings.moves_data || takes_a_receive(request.opcode);
    if (reaches_responder && (is_reliable || !is_first_try_lost)) outcome = respond(qp, &request);
    /* UC and UD never hear from their responder. */
    if (!is_reliable) outcome = DELIVERED;
    if (outcome == RECEIVER_NOT_READY) return wait_for_receiver(qp, &request);
    if (outcome == MLX5_CQE_SYNDROME_TRANSPORT_RETRY_EXC_ERR) own_nic->counters[LOCAL_ACK_TIMEOUT_ERR] += ACK_TRIES;

    if (settings.timed) completion->due_ns = completion_time(qp, &request);
    if (is_reliable && is_first_try_lost) {
        own_nic->counters[LOCAL_ACK_TIMEOUT_ERR]++;
        completion->due_ns = now_ns() + ((uint64_t)ACK_TIMEOUT_UNIT_NS << queue->ack_timeout);
    }
    return outcome;
}

bool serve_send_queue(uint32_t qp) {
    struct send_queue *queue = &send_queues[qp];
    if (queue->retry_at_ns && now_ns() < queue->retry_at_ns) return false;
    for (uint16_t end = be32toh(*queue->doorbell_record); queue->next_block != end;) {
        const struct mlx5_wqe_ctrl_seg *control = segment(queue, 0);
        int segments = be32toh(control->qpn_ds) & SEGMENT_COUNT_MASK;
        struct completion completion = {.qp = qp, .block = queue->next_block, .opcode = be32toh(control->opmod_idx_opcode)};
        if (settings.checked || takes_a_receive(completion.opcode)) {
            int outcome = carry_out(qp, segments, &completion);
            if (outcome == RECEIVER_NOT_READY) return false;
            if (outcome != DELIVERED) set_qp_state(qp, IBV_QPS_ERR);
            completion.syndrome = outcome;
            queue->retry_at_ns = queue->rnr_tries = 0;
        }
        queue->requests++;
        queue->next_block += (segments + SEGMENTS_PER_BLOCK - 1) / SEGMENTS_PER_BLOCK;
        if (completion.syndrome || control->fm_ce_se & MLX5_WQE_CTRL_CQ_UPDATE) complete(cqs[queue->cq], completion);
    }
    return true;
}
