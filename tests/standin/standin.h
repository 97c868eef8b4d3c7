/* The stand-in NIC: a pretend libibverbs for LD_PRELOAD. docs/testing.md is its manual.
 *
 * Each object starts with the struct that verbs callers see, so a cast leads from one to the other.
 * As with MLX5_SINGLE_THREADED, a CQ and the QPs that report to it belong to one thread at a time. */
#pragma once

#include <errno.h>
#include <infiniband/verbs.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

/* verbs.h hides these behind macros, but they are the symbols that programs link to. */
#undef ibv_get_device_list
#undef ibv_query_port
#undef ibv_reg_mr

#define UNUSED __attribute__((unused))

/* The limits of a ConnectX-6. */
enum {
    MAX_QPS = 131072,
    MAX_QUEUE_DEPTH = 32768,
    MAX_SGES = 30,
    MAX_INLINE_BYTES = 828,
    MAX_RD_ATOMIC = 16,
    MAX_CQ_ENTRIES = 4194303,
    MAX_REGIONS = 1 << 20,
    GID_TABLE_LENGTH = 8,
};

struct context {
    struct ibv_context verbs;
    atomic_long children; /* PDs and CQs */
};

struct pd {
    struct ibv_pd verbs;
    atomic_long children; /* QPs, MRs and address handles */
};

struct qp {
    struct ibv_qp verbs;
    struct ibv_qp_cap capacity;
    bool signals_all;
    uint8_t rd_atomic, path_mtu;
    uint64_t posted; /* requests so far */
    uint64_t freed;  /* those of them whose send-queue slots are free again */
    uint64_t doorbells;
    uint64_t last_post; /* for timing.c */
};

struct completion {
    struct qp *qp; /* null once the QP is reset or destroyed */
    uint64_t id;
    uint64_t frees; /* the QP's `freed` once this is polled */
    uint64_t due_ns;
    uint32_t bytes;
    uint8_t status, opcode;
};

struct cq {
    struct ibv_cq verbs;
    struct completion *ring;
    uint64_t mask, taken, added;
    atomic_long children; /* QPs */
};

/* The memory that a one-sided request names at its peer. */
struct target {
    uint64_t address;
    uint32_t key;
};

static inline bool is_atomic(const struct ibv_send_wr *request) {
    return request->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD || request->opcode == IBV_WR_ATOMIC_CMP_AND_SWP;
}

static inline bool is_send(const struct ibv_send_wr *request) {
    return request->opcode == IBV_WR_SEND || request->opcode == IBV_WR_SEND_WITH_IMM;
}

static inline struct target target_of(const struct ibv_send_wr *request) {
    if (is_atomic(request)) return (struct target){request->wr.atomic.remote_addr, request->wr.atomic.rkey};
    return (struct target){request->wr.rdma.remote_addr, request->wr.rdma.rkey};
}

/* A remote key is the id of the process that owns the memory, then the low bits of the local key. */
enum { KEY_TAG_BITS = 10, KEY_TAGS = 1 << KEY_TAG_BITS };

static inline pid_t owner_of(uint32_t remote_key) {
    return remote_key >> KEY_TAG_BITS;
}

/* How a call that returns an object fails. */
static inline void *no_object(int code) {
    errno = code;
    return NULL;
}

#pragma GCC visibility push(hidden)

/* settings.c */
extern struct settings {
    bool moves_data, infiniband;
    bool timed;   /* completions take time */
    bool checked; /* requests are looked at; false is the bare path that times a harness */
    enum ibv_mtu mtu;
    uint64_t max_qps, fail_after;
    uint64_t qp_cache, page_cache, queue_cache;
    uint64_t hit_ns, miss_ns, latency_ns, gbps, cpu_ns, cpu_from;
} settings;
/* Zeroed memory. A test cannot go on without it, so failure ends the process. */
void *allocate(size_t count, size_t size);

/* log.c */
extern struct totals {
    atomic_ulong ops, doorbells, qps, qps_used, unpinned_threads, violations;
    atomic_ulong live_contexts, live_pds, live_cqs, live_regions, live_qps;
} totals;
/* Logs a broken rule, and sets errno to `code` and returns it. */
__attribute__((cold)) int violation(const char *rule, int code);

/* address.c */
int check_address(const struct ibv_ah_attr *address);

/* region.c */
int check_local_buffer(const struct ibv_pd *pd, const struct ibv_sge *buffer);
enum ibv_wc_status check_target(struct target target, uint32_t bytes, unsigned access);

/* completion.c */
int poll_cq(struct ibv_cq *verbs, int room, struct ibv_wc *out);
void forget_completions(struct qp *qp);

/* post.c */
int post_bare(struct ibv_qp *verbs, struct ibv_send_wr *request, struct ibv_send_wr **refused);
int post_checked(struct ibv_qp *verbs, struct ibv_send_wr *request, struct ibv_send_wr **refused);
int post_receive(struct ibv_qp *verbs, struct ibv_recv_wr *request, struct ibv_recv_wr **refused);

/* data.c */
enum ibv_wc_status move_data(const struct ibv_send_wr *request, uint32_t bytes);

/* cache.c: a set of keys with random eviction. The caller locks. */
struct cache;
struct cache *cache_new(uint32_t capacity);
/* Whether the key was there. Afterwards it is. */
bool cache_use(struct cache *cache, uint64_t key);
void cache_remove(struct cache *cache, uint64_t key);

/* timing.c */
uint64_t now_ns(void);
uint64_t completion_time(const struct qp *qp, const struct ibv_send_wr *request, uint32_t bytes);
void charge_cpu(struct qp *qp);
void uncache_qp(const struct qp *qp);

#pragma GCC visibility pop
