/* When the device runs. Its doorbell registers are plain memory, so it wraps the provider's functions to see a
 * doorbell. It has no thread: it works on the caller's core, after each post and before each poll. */
#include "standin.h"

#include <dlfcn.h>
#include <sched.h>

/* A thread that has rung this many doorbells is a worker, and should be pinned. */
enum { WORKER_DOORBELLS = 100 };

/* libmlx5 has the same functions for every context and QP. */
static struct {
    int (*post_send)(struct ibv_qp *, struct ibv_send_wr *, struct ibv_send_wr **);
    int (*wr_complete)(struct ibv_qp_ex *);
    int (*poll_cq)(struct ibv_cq *, int, struct ibv_wc *);
    struct ibv_cq_ex *(*create_cq_ex)(struct ibv_context *, struct ibv_cq_init_attr_ex *);
} provider;

__attribute__((cold, noinline)) static void check_pinning(void) {
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0 && CPU_COUNT(&allowed) != 1) totals.unpinned_threads++;
}

static inline void serve_at_next_poll(struct cq *cq, uint32_t qp) {
    if (cq->waiting_count == cq->waiting_room) {
        cq->waiting_room = 2 * cq->waiting_room + 64;
        cq->waiting = reallocarray(cq->waiting, cq->waiting_room, sizeof *cq->waiting);
        if (!cq->waiting) give_up("allocate memory");
    }
    cq->waiting[cq->waiting_count++] = qp;
}

static inline void ring_doorbell(const struct ibv_qp *verbs) {
    static _Thread_local uint64_t by_this_thread;
    if (++by_this_thread == WORKER_DOORBELLS) check_pinning();
    struct cq *cq = cqs[verbs->send_cq->handle];
    uint32_t qp = verbs->handle;
    cq->doorbells++;
    if (!settings.checked) {
        /* A real NIC's cache misses do not stall the CPU, so the bare path does not wait for its own. */
        __builtin_prefetch(&send_queues[qp]);
        return serve_at_next_poll(cq, qp);
    }
    if (settings.cpu_ns) charge_cpu(qp);
    bool is_already_waiting = send_queues[qp].retry_at_ns != 0;
    if (!is_already_waiting && !serve_send_queue(qp)) serve_at_next_poll(cq, qp);
}

static inline struct cq *catch_up(uint32_t handle) {
    struct cq *cq = cqs[handle];
    uint32_t still_waiting = 0;
    for (uint32_t position = 0; position < cq->waiting_count; position++)
        if (!serve_send_queue(cq->waiting[position])) cq->waiting[still_waiting++] = cq->waiting[position];
    cq->waiting_count = still_waiting;
    if (cq->held_count) release_due_completions(cq);
    return cq;
}

/* The provider gives ENOMEM for a full send queue, and also for an entry that is too large for it. */
__attribute__((cold)) static void log_refusal(const struct ibv_qp *qp, int error) {
    if (qp->state < IBV_QPS_RTS)
        violation("send posted before RTS", 0);
    else if (error == ENOMEM)
        violation("send queue overflow, or more SGEs or inline bytes than were granted", 0);
    else
        violation("the provider refused a send", 0);
}

static int post_send(struct ibv_qp *qp, struct ibv_send_wr *requests, struct ibv_send_wr **refused) {
    int error = provider.post_send(qp, requests, refused);
    if (error) log_refusal(qp, error);
    ring_doorbell(qp);
    return error;
}

static int wr_complete(struct ibv_qp_ex *qp) {
    int error = provider.wr_complete(qp);
    if (error) log_refusal(&qp->qp_base, error);
    ring_doorbell(&qp->qp_base);
    return error;
}

static int poll_cq(struct ibv_cq *cq, int room, struct ibv_wc *out) {
    catch_up(cq->handle);
    return provider.poll_cq(cq, room, out);
}

static int start_poll(struct ibv_cq_ex *cq, struct ibv_poll_cq_attr *attributes) {
    return catch_up(cq->handle)->provider_start_poll(cq, attributes);
}

static struct ibv_cq_ex *create_cq_ex(struct ibv_context *context, struct ibv_cq_init_attr_ex *attributes) {
    struct ibv_cq_ex *cq = provider.create_cq_ex(context, attributes);
    if (cq) {
        cqs[cq->handle]->provider_start_poll = cq->start_poll;
        cq->start_poll = start_poll;
    }
    return cq;
}

/* Without a version, dlsym may find libibverbs' oldest form of a symbol, which has other structs. */
#define REAL_VERB(name) ((__typeof__(name) *)dlvsym(RTLD_NEXT, #name, "IBVERBS_1.1"))

struct ibv_context *ibv_open_device(struct ibv_device *device) {
    struct ibv_context *context = REAL_VERB(ibv_open_device)(device);
    if (!context) return NULL;
    struct verbs_context *extended = verbs_get_ctx(context);
    provider.post_send = context->ops.post_send;
    provider.poll_cq = context->ops.poll_cq;
    provider.create_cq_ex = extended->create_cq_ex;
    context->ops.post_send = post_send;
    context->ops.poll_cq = poll_cq;
    extended->create_cq_ex = create_cq_ex;
    return context;
}

/* The provider installs its real wr_complete only when the QP becomes ready to send. */
int ibv_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attributes, int mask) {
    int error = REAL_VERB(ibv_modify_qp)(qp, attributes, mask);
    struct ibv_qp_ex *extended = !error && qp->state == IBV_QPS_RTS ? ibv_qp_to_qp_ex(qp) : NULL;
    if (extended && extended->wr_complete != wr_complete) {
        provider.wr_complete = extended->wr_complete;
        extended->wr_complete = wr_complete;
    }
    return error;
}
