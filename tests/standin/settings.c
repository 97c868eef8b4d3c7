/* The STANDIN_* variables, read once as the library loads. */
#include "standin.h"

#include <stdio.h>
#include <unistd.h>

struct settings settings;

static uint64_t number(const char *name, uint64_t fallback, uint64_t least, uint64_t most) {
    const char *text = getenv(name);
    if (!text || !*text) return fallback;
    char *end;
    uint64_t value = strtoull(text, &end, 10);
    if (*end || value < least || value > most) {
        fprintf(stderr, "standin: %s must be a whole number from %lu to %lu\n", name, least, most);
        _exit(2);
    }
    return value;
}

__attribute__((constructor)) static void read_settings(void) {
    const uint64_t most_entries = 1 << 24, most_ns = 3600e9;
    settings = (struct settings){
        .moves_data = number("STANDIN_DATA", 1, 0, 1),
        .infiniband = number("STANDIN_INFINIBAND", 0, 0, 1),
        .partitioned = number("STANDIN_PARTITIONED", 0, 0, 1),
        .has_uc = number("STANDIN_UC", 1, 0, 1),
        .max_qps = number("STANDIN_MAX_QP", MAX_QPS, 0, most_entries),
        .fail_after = number("STANDIN_FAIL_AFTER", 0, 0, INT64_MAX),
        .lose_every = number("STANDIN_LOSE_EVERY", 0, 0, INT64_MAX),
        .slow_neighbours = number("STANDIN_SLOW_NEIGHBOURS", 0, 0, INT64_MAX),
        .qp_cache = number("STANDIN_CACHE", 0, 0, most_entries),
        .page_cache = number("STANDIN_PAGE_CACHE", 0, 0, most_entries),
        .queue_cache = number("STANDIN_QUEUE_CACHE", 0, 0, most_entries),
        .hit_ns = number("STANDIN_HIT_NS", 4000, 0, most_ns),
        .miss_ns = number("STANDIN_MISS_NS", 20000, 0, most_ns),
        .latency_ns = number("STANDIN_LATENCY_NS", 0, 0, most_ns),
        .gbps = number("STANDIN_GBPS", 4, 1, 1000000),
        .cpu_ns = number("STANDIN_CPU_NS", 0, 0, most_ns),
        .cpu_from = number("STANDIN_CPU_FROM", 0, 0, most_entries),
    };
    settings.mtu = settings.infiniband ? IBV_MTU_4096 : IBV_MTU_1024;
    settings.timed = settings.qp_cache || settings.page_cache || settings.queue_cache || settings.latency_ns || settings.cpu_ns;
    settings.checked = settings.moves_data || settings.timed || settings.fail_after || settings.lose_every;
}

void *allocate(size_t count, size_t size) {
    void *memory = calloc(count, size);
    if (!memory) give_up("allocate memory");
    return memory;
}

void give_up(const char *action) {
    fprintf(stderr, "standin: cannot %s: %s\n", action, strerror(errno));
    abort();
}
