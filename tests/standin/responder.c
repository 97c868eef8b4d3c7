/* The responder. It runs in the requester's process, so that a peer can sleep as it would on hardware.
 * The kernel's copies between processes stand for DMA, to the peer's buffers and to its rings. */
#include "standin.h"

enum { NO_ANSWER = MLX5_CQE_SYNDROME_TRANSPORT_RETRY_EXC_ERR, GRH_BYTES = 40, LARGEST_RECEIVE_ENTRY = 512 };

/* A receive that the peer has posted. */
struct receive {
    uint16_t entry;
    __be32 cq_consumed;
    uint8_t bytes[LARGEST_RECEIVE_ENTRY] __attribute__((aligned(16)));
};

static struct iovec at(uint64_t address, size_t bytes) {
    return (struct iovec){(void *)(uintptr_t)address, bytes};
}

static size_t total_bytes(const struct iovec *pieces, int count) {
    size_t bytes = 0;
    for (int i = 0; i < count; i++) bytes += pieces[i].iov_len;
    return bytes;
}

/* These two fail only when the peer has gone, which on hardware is a request that gets no answer. */
static int write_to(const struct nic *peer, const struct iovec *local, int local_count, const struct iovec *remote, int remote_count) {
    ssize_t copied = process_vm_writev(peer->process, local, local_count, remote, remote_count, 0);
    return copied == (ssize_t)total_bytes(local, local_count) ? DELIVERED : NO_ANSWER;
}

static int read_from(const struct nic *peer, const struct iovec *local, int local_count, const struct iovec *remote, int remote_count) {
    ssize_t copied = process_vm_readv(peer->process, local, local_count, remote, remote_count, 0);
    return copied == (ssize_t)total_bytes(local, local_count) ? DELIVERED : NO_ANSWER;
}

static int apply_atomic(const struct request *request, struct iovec target) {
    uint64_t found = 0;
    int outcome = read_from(request->peer, &(struct iovec){&found, sizeof found}, 1, &target, 1);
    bool adds = request->opcode == MLX5_OPCODE_ATOMIC_FA;
    if (outcome == DELIVERED && (adds || found == request->compare)) {
        uint64_t stored = adds ? found + request->operand : request->operand;
        outcome = write_to(request->peer, &(struct iovec){&stored, sizeof stored}, 1, &target, 1);
    }
    memcpy(request->pieces[0].iov_base, &found, request->pieces[0].iov_len);
    return outcome;
}

/* A WRITE, a READ or an atomic. */
static int access_memory(const struct qp_context *responder, const struct request *request) {
    const int refused = MLX5_CQE_SYNDROME_REMOTE_ACCESS_ERR;
    bool reads = request->opcode == MLX5_OPCODE_RDMA_READ;
    unsigned access = is_atomic(request->opcode) ? IBV_ACCESS_REMOTE_ATOMIC : reads ? IBV_ACCESS_REMOTE_READ : IBV_ACCESS_REMOTE_WRITE;
    if (!(responder->access & access)) return violation("the peer's QP does not allow this access", refused);
    if (request->bytes == 0 || !settings.moves_data) return DELIVERED;

    struct iovec target = at(request->remote_address, request->bytes);
    if (!region_grants(region_with(request->peer, request->remote_key), responder->pd, target, access)) {
        /* A peer that gives up takes its QPs and then its regions with it, and that is not the requester's fault. */
        bool has_gone = request->peer->qps[request->peer_qp].state == IBV_QPS_RESET;
        return has_gone ? NO_ANSWER : violation("remote key does not grant this range or access", refused);
    }
    if (is_atomic(request->opcode)) return apply_atomic(request, target);
    return (reads ? read_from : write_to)(request->peer, request->pieces, request->piece_count, &target, 1);
}

static int take_receive(struct nic *peer, struct receive_queue *queue, const struct cq_context *cq, struct receive *receive) {
    __be32 posted = 0;
    size_t entry_bytes = (size_t)1 << queue->entry_shift;
    receive->entry = queue->next_entry;
    /* The doorbell record is read first, since the provider writes it last. */
    struct iovec local[] = {{&posted, sizeof posted}, {receive->bytes, entry_bytes}, {&receive->cq_consumed, sizeof(__be32)}};
    struct iovec remote[] = {
        at(queue->doorbell_record, sizeof posted),
        at(queue->ring + receive->entry * entry_bytes, entry_bytes),
        at(cq->doorbell_record, sizeof(__be32)),
    };
    if (queue->entries > 0 && read_from(peer, local, 3, remote, 3) != DELIVERED) return NO_ANSWER;
    if ((uint16_t)be32toh(posted) == queue->consumed) {
        peer->counters[OUT_OF_BUFFER]++;
        return RECEIVER_NOT_READY;
    }
    /* A shared queue is a linked list, and a QP's own is a ring. */
    const struct mlx5_wqe_srq_next_seg *link = (const void *)receive->bytes;
    queue->next_entry = queue->is_shared ? be16toh(link->next_wqe_index) : (receive->entry + 1) & (queue->entries - 1);
    queue->consumed++;
    return DELIVERED;
}

/* Puts a SEND's payload into the buffers of a receive. Returns the syndrome of the peer's completion. */
static int scatter(const struct qp_context *responder, const struct receive_queue *queue, const struct receive *receive,
                   const struct request *request) {
    const struct mlx5_wqe_data_seg *buffer = (const void *)receive->bytes, *end = (const void *)(receive->bytes + (1 << queue->entry_shift));
    struct iovec targets[LARGEST_RECEIVE_ENTRY / sizeof *buffer];
    int count = 0;
    size_t header_left = responder->type == IBV_QPT_UD ? GRH_BYTES : 0, left = header_left + request->bytes;
    for (buffer += queue->is_shared; left > 0 && buffer < end && be32toh(buffer->lkey) != MLX5_INVALID_LKEY; buffer++) {
        size_t room = be32toh(buffer->byte_count), used = room < left ? room : left, skipped = used < header_left ? used : header_left;
        if (!region_grants(region_with(request->peer, be32toh(buffer->lkey)), responder->pd, at(be64toh(buffer->addr), used), IBV_ACCESS_LOCAL_WRITE))
            return violation("a receive's key does not grant this range or access", MLX5_CQE_SYNDROME_LOCAL_PROT_ERR);
        targets[count++] = at(be64toh(buffer->addr) + skipped, used - skipped);
        left -= used;
        header_left -= skipped;
    }
    if (left > 0) return violation("a SEND is longer than its receive", MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR);
    if (settings.moves_data && request->bytes > 0) write_to(request->peer, request->pieces, request->piece_count, targets, count);
    return DELIVERED;
}

static int complete_receive(uint32_t qp, const struct qp_context *responder, const struct receive *receive, const struct request *request,
                            uint8_t syndrome) {
    enum { HAS_GRH = 1 << 28 };
    struct nic *peer = request->peer;
    bool is_datagram = responder->type == IBV_QPT_UD;
    uint8_t kind = syndrome                                  ? MLX5_CQE_RESP_ERR
                   : request->opcode == MLX5_OPCODE_SEND     ? MLX5_CQE_RESP_SEND
                   : request->opcode == MLX5_OPCODE_SEND_IMM ? MLX5_CQE_RESP_SEND_IMM
                                                             : MLX5_CQE_RESP_WR_IMM;
    struct mlx5_cqe64 entry = {
        .slid = htobe16(settings.infiniband ? own_nic->host : 0),
        .flags_rqpn = htobe32((FIRST_QP_NUMBER + qp) | (is_datagram && !settings.infiniband ? HAS_GRH : 0)),
        .srqn_uidx = responder->user_index,
        .imm_inval_pkey = request->immediate,
        .byte_cnt = htobe32(request->bytes + (is_datagram ? GRH_BYTES : 0)),
        .sop_drop_qpn = htobe32(FIRST_QP_NUMBER + request->peer_qp),
        .wqe_counter = htobe16(receive->entry),
        .op_own = kind << 4,
    };
    ((uint8_t *)&entry)[offsetof(struct mlx5_err_cqe, syndrome)] = syndrome;
    uint64_t slot = claim_cq_slot(&peer->cqs[responder->receive_cq], receive->cq_consumed, &entry.op_own);
    if (!slot) return NO_ANSWER;
    /* The last byte hands the entry over, so it is copied on its own. */
    struct iovec remote[] = {at(slot, sizeof entry - 1), at(slot + sizeof entry - 1, 1)};
    return write_to(peer, &(struct iovec){&entry, sizeof entry}, 1, remote, 2);
}

/* A SEND, or a WRITE with immediate data. */
static int deliver_message(uint32_t qp, struct qp_context *responder, const struct request *request) {
    struct nic *peer = request->peer;
    struct receive_queue *queue = responder->srq ? &peer->srqs[responder->srq - 1].receives : &responder->own_receives;
    struct receive receive;
    int outcome = take_receive(peer, queue, &peer->cqs[responder->receive_cq], &receive);
    if (outcome == DELIVERED && !is_send(request->opcode)) outcome = access_memory(responder, request);
    if (outcome != DELIVERED) return outcome;
    int syndrome = is_send(request->opcode) ? scatter(responder, queue, &receive, request) : DELIVERED;
    outcome = complete_receive(qp, responder, &receive, request, syndrome);
    return syndrome ? MLX5_CQE_SYNDROME_REMOTE_INVAL_REQ_ERR : outcome;
}

/* Whether a responder takes the packets of one of this NIC's QPs. */
static bool accepts(const struct qp_context *responder, uint32_t qp, const struct request *request) {
    const struct send_queue *queue = &send_queues[qp];
    if (responder->state != IBV_QPS_RTR && responder->state != IBV_QPS_RTS) return false;
    if (queue->is_limited_member) return violation("limited members of a partition cannot reach each other", false);
    uint8_t expected = queue->type == IBV_QPT_XRC_SEND ? IBV_QPT_XRC_RECV : queue->type == QPT_DCI ? QPT_DCT : queue->type;
    if (responder->type != expected) return violation("the peer's QP has another transport", false);
    if (queue->type == QPT_DCI) return responder->dc_key == request->dc_key || violation("the DC target has another key", false);
    if (queue->type == IBV_QPT_UD) return responder->qkey == request->qkey || violation("the peer's QP has another Q_Key", false);
    if (responder->peer_host != own_nic->host || responder->peer_qp != qp) return violation("the peer's QP is connected to another", false);
    if (fetches(request->opcode) && queue->rd_atomic > responder->rd_atomic)
        return violation("max_rd_atomic is above the peer's max_dest_rd_atomic", false);
    return true;
}

/* An XRC target acts for the shared queue that a request names, in that queue's PD and with its CQ. */
static int act_for_queue(struct qp_context *responder, const struct request *request) {
    const struct srq_context *queue = request->xrc_queue - 1 < MAX_SRQS ? &request->peer->srqs[request->xrc_queue - 1] : NULL;
    if (!queue || queue->xrcd != responder->xrcd) {
        bool has_gone = request->peer->qps[request->peer_qp].state == IBV_QPS_RESET;
        return has_gone ? NO_ANSWER : violation("the XRC target's domain has no such SRQ", MLX5_CQE_SYNDROME_REMOTE_INVAL_REQ_ERR);
    }
    responder->srq = request->xrc_queue;
    responder->pd = queue->pd;
    responder->receive_cq = queue->cq;
    responder->user_index = queue->user_index;
    return DELIVERED;
}

static int carry_out(uint32_t qp, const struct request *request) {
    struct qp_context *responder = &request->peer->qps[request->peer_qp], acting;
    if (!accepts(responder, qp, request)) return NO_ANSWER;
    if (responder->type == IBV_QPT_XRC_RECV) {
        acting = *responder;
        responder = &acting;
        int outcome = act_for_queue(responder, request);
        if (outcome != DELIVERED) return outcome;
    }
    return takes_a_receive(request->opcode) ? deliver_message(qp, responder, request) : access_memory(responder, request);
}

int respond(uint32_t qp, const struct request *request) {
    if (!request->peer || request->peer_qp >= MAX_QPS) return NO_ANSWER;
    bool needs_lock = takes_a_receive(request->opcode) || is_atomic(request->opcode);
    if (needs_lock) lock_shared(&request->peer->lock);
    int outcome = carry_out(qp, request);
    if (needs_lock) unlock_shared(&request->peer->lock);
    return outcome;
}
