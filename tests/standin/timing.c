/* The timed device. A NIC's outbound engine serves its requests in the order of their posting, and has the caches.
 * Its inbound engine serves those of all its peers, at the rate of hits. A request ends when both are done with it. */
#include "standin.h"

#include <time.h>

enum { PAGE_BITS = 12 };

/* Guards all below. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct cache *qps, *pages;
/* When the outbound engine is next free. Fractions of a nanosecond add up on a fast link. */
static double free_at_ns;

/* When each of the last STANDIN_QUEUE_CACHE requests completes, as a ring. */
static struct {
    uint64_t *due_ns, oldest;
} queue;

/* The last posts, as a ring that marks those that are still their QP's latest. */
static struct {
    bool *is_latest;
    uint64_t posts, distinct_qps, last_post[MAX_QPS];
} recent;

uint64_t now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * UINT64_C(1000000000) + now.tv_nsec;
}

static bool misses_qp(uint32_t qp) {
    if (!settings.qp_cache) return false;
    if (!qps) qps = cache_new(settings.qp_cache);
    return !cache_use(qps, qp);
}

static uint64_t missed_pages(const struct request *request) {
    if (!settings.page_cache || is_send(request->opcode) || request->bytes == 0 || !request->peer) return 0;
    if (!pages) pages = cache_new(settings.page_cache);
    /* Page numbers stay below bit 52, and the host's number fits above it. */
    uint64_t host = (uint64_t)request->peer->host << 52, missed = 0;
    uint64_t last_page = (request->remote_address + request->bytes - 1) >> PAGE_BITS;
    for (uint64_t page = request->remote_address >> PAGE_BITS; page <= last_page; page++) missed += !cache_use(pages, host | page);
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

/* When a peer's inbound engine is done with a request that reaches it now. Other processes use it too. */
static uint64_t inbound_done_ns(struct nic *peer, uint64_t now, uint64_t cost_ns) {
    uint64_t free_at = peer->inbound_free_at_ns, done;
    do done = (free_at > now ? free_at : now) + cost_ns;
    while (!atomic_compare_exchange_weak(&peer->inbound_free_at_ns, &free_at, done));
    return done;
}

uint64_t completion_time(uint32_t qp, const struct request *request) {
    pthread_mutex_lock(&lock);
    uint64_t now = now_ns();
    bool qp_missed = misses_qp(qp), queue_missed = queue_is_full(now);
    double engine_ns = qp_missed || queue_missed ? settings.miss_ns : settings.hit_ns;
    engine_ns += missed_pages(request) * settings.miss_ns;
    double link_ns = 8.0 * request->bytes / settings.gbps;
    if (free_at_ns < now) free_at_ns = now;
    free_at_ns += engine_ns > link_ns ? engine_ns : link_ns;

    uint64_t done_ns = free_at_ns;
    if (request->peer) {
        uint64_t inbound_ns = inbound_done_ns(request->peer, now, settings.hit_ns > link_ns ? settings.hit_ns : link_ns);
        if (inbound_ns > done_ns) done_ns = inbound_ns;
    }
    uint64_t due_ns = done_ns + settings.latency_ns;
    enqueue(due_ns);
    pthread_mutex_unlock(&lock);
    return due_ns;
}

void uncache_qp(uint32_t qp) {
    pthread_mutex_lock(&lock);
    if (qps) cache_remove(qps, qp);
    pthread_mutex_unlock(&lock);
}

static void unmark(uint64_t slot) {
    recent.distinct_qps -= recent.is_latest[slot];
    recent.is_latest[slot] = false;
}

/* Notes a post, and returns the number of QPs among the recent ones. */
static uint64_t count_recent_qps(uint32_t qp) {
    /* Long enough for random draws to reach nearly all of STANDIN_CPU_FROM QPs. */
    uint64_t length = 8 * settings.cpu_from + 64;
    if (!recent.is_latest) recent.is_latest = allocate(length, sizeof *recent.is_latest);
    uint64_t post = ++recent.posts;
    unmark(post % length);
    if (recent.last_post[qp] && post - recent.last_post[qp] < length) unmark(recent.last_post[qp] % length);
    recent.last_post[qp] = post;
    recent.is_latest[post % length] = true;
    return ++recent.distinct_qps;
}

void charge_cpu(uint32_t qp) {
    pthread_mutex_lock(&lock);
    bool crowded = count_recent_qps(qp) > settings.cpu_from;
    pthread_mutex_unlock(&lock);
    if (!crowded) return;
    uint64_t end = now_ns() + settings.cpu_ns;
    while (now_ns() < end) continue;
}
