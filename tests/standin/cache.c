/* A cache with random eviction, for QP state and for address translations. */
#include "standin.h"

/* An entry is idle after this many uses of others for each slot of the cache. Idle entries are evicted
 * first, so that what an earlier measurement left behind does not bend the next one. */
enum { IDLE_USES_PER_SLOT = 8, IDLE_SEARCH_LENGTH = 64 };

struct entry {
    uint64_t key, last_use;
    struct entry *next; /* in its bucket, or among the unused */
};

struct cache {
    uint32_t capacity;
    uint64_t uses;
    unsigned short random_state[3];
    struct entry *entries, *unused, **buckets;
};

struct cache *cache_new(uint32_t capacity) {
    struct cache *cache = allocate(1, sizeof *cache);
    *cache = (struct cache){
        .capacity = capacity,
        .random_state = {1, 2, 3},
        .entries = allocate(capacity, sizeof *cache->entries),
        .buckets = allocate(capacity, sizeof *cache->buckets),
    };
    for (uint32_t slot = 0; slot + 1 < capacity; slot++) cache->entries[slot].next = &cache->entries[slot + 1];
    cache->unused = cache->entries;
    return cache;
}

/* The link that points to the key's entry, or else the null link at the end of its bucket. */
static struct entry **link_to(struct cache *cache, uint64_t key) {
    uint32_t hash = key * 0x9e3779b97f4a7c15 >> 32;
    struct entry **link = &cache->buckets[hash % cache->capacity];
    while (*link && (*link)->key != key) link = &(*link)->next;
    return link;
}

void cache_remove(struct cache *cache, uint64_t key) {
    struct entry **link = link_to(cache, key), *entry = *link;
    if (!entry) return;
    *link = entry->next;
    entry->next = cache->unused;
    cache->unused = entry;
}

static const struct entry *pick_victim(struct cache *cache) {
    uint32_t drawn = nrand48(cache->random_state) % cache->capacity;
    for (uint32_t step = 0; step < IDLE_SEARCH_LENGTH; step++) {
        const struct entry *entry = &cache->entries[(drawn + step) % cache->capacity];
        if (cache->uses - entry->last_use > (uint64_t)IDLE_USES_PER_SLOT * cache->capacity) return entry;
    }
    return &cache->entries[drawn];
}

bool cache_use(struct cache *cache, uint64_t key) {
    struct entry *entry = *link_to(cache, key);
    bool hit = entry != NULL;
    if (!hit) {
        if (!cache->unused) cache_remove(cache, pick_victim(cache)->key);
        entry = cache->unused;
        cache->unused = entry->next;
        *entry = (struct entry){.key = key};
        *link_to(cache, key) = entry;
    }
    entry->last_use = ++cache->uses;
    return hit;
}
