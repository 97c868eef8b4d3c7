/* The timed device: one engine a process serves requests in the order of their posting. */
#include "standin.h"

#include <pthread.h>
#include <time.h>

enum { PAGE_BITS = 12 };

/* Guards all below. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct cache *qps, *pages;
/* When the engine is next free. Fractions of a nanosecond add up on a fast link. */
static double free_at_ns;

/* When each of the last STANDIN_QUEUE_CACHE requests completes, as a ring. */
static struct {
    uint64_t *due_ns, oldest;
} queue;

/* The last posts, as a ring that marks those that are still their QP's latest. */
static struct {
    bool *is_latest;
    uint64_t posts, distinct_qps;
} recent;

uint64_t now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * UINT64_C(1000000000) + now.tv_nsec;
}

static bool misses_qp(const struct qp *qp) {
    if (!settings.qp_cache) return false;
    if (!qps) qps = cache_new(settings.qp_cache);
    return !cache_use(qps, qp->verbs.qp_num);
}

static uint64_t missed_pages(const struct ibv_send_wr *request, uint32_t bytes) {
    if (!settings.page_cache || is_send(request) || bytes == 0) return 0;
    if (!pages) pages = cache_new(settings.page_cache);
    struct target target = target_of(request);
    /* Page numbers of user addresses stay below bit 42, and process ids fit above it. */
    uint64_t owner = (uint64_t)owner_of(target.key) << 42, missed = 0;
    for (uint64_t page = target.address >> PAGE_BITS; page <= (target.address + bytes - 1) >> PAGE_BITS; page++)
        missed += !cache_use(pages, owner ^ page);
    return missed;
}

/* Requests complete in order, so N are in flight exactly if the Nth from last is. */
static bool queue_is_full(uint64_t now) {
    if (!settings.queue_cache) return false;
    if (!queue.due_ns) queue.due_ns = allocate(settings.queue_cache, sizeof *queue.due_ns);
    return queue.due_ns[queue.oldest] > now;
}

static void enqueue(uint64_t due_ns) {
    if (!queue.due_ns) return;
    queue.due_ns[queue.oldest] = due_ns;
    queue.oldest = (queue.oldest + 1) % settings.queue_cache;
}

uint64_t completion_time(const struct qp *qp, const struct ibv_send_wr *request, uint32_t bytes) {
    pthread_mutex_lock(&lock);
    uint64_t now = now_ns();
    bool qp_missed = misses_qp(qp), queue_missed = queue_is_full(now);
    double engine_ns = qp_missed || queue_missed ? settings.miss_ns : settings.hit_ns;
    engine_ns += missed_pages(request, bytes) * settings.miss_ns;
    double link_ns = 8.0 * bytes / settings.gbps;
    if (free_at_ns < now) free_at_ns = now;
    free_at_ns += engine_ns > link_ns ? engine_ns : link_ns;
    uint64_t due_ns = (uint64_t)free_at_ns + settings.latency_ns;
    enqueue(due_ns);
    pthread_mutex_unlock(&lock);
    return due_ns;
}

void uncache_qp(const struct qp *qp) {
    pthread_mutex_lock(&lock);
    if (qps) cache_remove(qps, qp->verbs.qp_num);
    pthread_mutex_unlock(&lock);
}

static void unmark(uint64_t slot) {
    recent.distinct_qps -= recent.is_latest[slot];
    recent.is_latest[slot] = false;
}

/* Notes a post, and returns the number of QPs among the recent ones. */
static uint64_t count_recent_qps(struct qp *qp) {
    /* Long enough for random draws to reach nearly all of STANDIN_CPU_FROM QPs. */
    uint64_t length = 8 * settings.cpu_from + 64;
    if (!recent.is_latest) recent.is_latest = allocate(length, sizeof *recent.is_latest);
    uint64_t post = ++recent.posts;
    unmark(post % length);
    if (qp->last_post && post - qp->last_post < length) unmark(qp->last_post % length);
    qp->last_post = post;
    recent.is_latest[post % length] = true;
    return ++recent.distinct_qps;
}

void charge_cpu(struct qp *qp) {
    pthread_mutex_lock(&lock);
    bool crowded = count_recent_qps(qp) > settings.cpu_from;
    pthread_mutex_unlock(&lock);
    if (!crowded) return;
    uint64_t end = now_ns() + settings.cpu_ns;
    while (now_ns() < end) continue;
}
