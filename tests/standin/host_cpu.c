/* A cliff of the host's own: posting takes longer while many QPs are in use. */
#include "standin.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* The last posts, as a ring that marks those that are still their QP's latest. */
static struct {
    bool *is_latest;
    uint64_t posts, distinct_qps, last_post[MAX_QPS];
} recent;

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
