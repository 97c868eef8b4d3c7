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
    const uint64_t most_entries = MAX_CACHE_ENTRIES, most_ns = 3600e9;
    settings = (struct settings){
        .moves_data = number("STANDIN_DATA", 1, 0, 1),
        .infiniband = number("STANDIN_INFINIBAND", 0, 0, 1),
        .partitioned = number("STANDIN_PARTITIONED", 0, 0, 1),
        .has_uc = number("STANDIN_UC", 1, 0, 1),
        .has_xrc_and_dc = number("STANDIN_XRC_AND_DC", 1, 0, 1),
        .has_dc_targets = number("STANDIN_DC_TARGETS", 1, 0, 1),
        .has_pfc = number("STANDIN_PFC", 1, 0, 1),
        .max_qps = number("STANDIN_MAX_QP", MAX_QPS, 0, most_entries),
        .dc_rd_atomic = number("STANDIN_DC_RD_ATOMIC", MAX_RD_ATOMIC, 1, MAX_RD_ATOMIC),
        .fail_after = number("STANDIN_FAIL_AFTER", 0, 0, INT64_MAX),
        .lose_every = number("STANDIN_LOSE_EVERY", 0, 0, INT64_MAX),
        .slow_neighbours = number("STANDIN_SLOW_NEIGHBOURS", 0, 0, INT64_MAX),
        .command_us = number("STANDIN_COMMAND_US", 0, 0, 999999),
        .qp_cache = number("STANDIN_CACHE", 0, 0, most_entries),
        .responder_cache = number("STANDIN_RESPONDER_CACHE", 0, 0, most_entries),
        .page_cache = number("STANDIN_PAGE_CACHE", 0, 0, most_entries),
        .queue_cache = number("STANDIN_QUEUE_CACHE", 0, 0, most_entries),
        .active_qps = number("STANDIN_ACTIVE_QPS", 0, 0, most_entries),
        .units = number("STANDIN_UNITS", 1, 1, MAX_UNITS),
        .buffer = number("STANDIN_BUFFER", 0, 0, most_entries),
        .hit_ns = number("STANDIN_HIT_NS", 4000, 0, most_ns),
        .miss_ns = number("STANDIN_MISS_NS", 20000, 0, most_ns),
        .latency_ns = number("STANDIN_LATENCY_NS", 0, 0, most_ns),
        .gbps = number("STANDIN_GBPS", 4, 1, 1000000),
        .pcie_mbps = number("STANDIN_PCIE_MBPS", 0, 0, 4000),
        .cpu_ns = number("STANDIN_CPU_NS", 0, 0, most_ns),
        .cpu_from = number("STANDIN_CPU_FROM", 0, 0, most_entries),
    };
    settings.mtu = settings.infiniband ? IBV_MTU_4096 : IBV_MTU_1024;
    bool has_caches = settings.qp_cache || settings.responder_cache || settings.page_cache || settings.queue_cache || settings.active_qps;
    settings.timed = has_caches || settings.pcie_mbps || settings.latency_ns || settings.cpu_ns;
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
