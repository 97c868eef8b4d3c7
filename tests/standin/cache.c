/* A cache with random eviction, for QP state and for address translations. It lies in shared memory. */
#include "standin.h"

/* An entry is idle after this many uses of others for each slot of the cache. Idle entries are evicted
 * first, so that what an earlier measurement left behind does not bend the next one. */
enum { IDLE_USES_PER_SLOT = 8, IDLE_SEARCH_LENGTH = 64 };

/* The link that names the key's entry, or else the empty link at the end of its bucket. */
static uint32_t *link_to(struct cache *cache, uint32_t capacity, uint64_t key) {
    uint32_t hash = key * 0x9e3779b97f4a7c15 >> 32;
    uint32_t *link = &cache->buckets[hash % capacity];
    while (*link && cache->entries[*link].key != key) link = &cache->entries[*link].next;
    return link;
}

void cache_remove(struct cache *cache, uint32_t capacity, uint64_t key) {
    if (capacity == 0) return;
    uint32_t *link = link_to(cache, capacity, key), entry = *link;
    if (!entry) return;
    *link = cache->entries[entry].next;
    cache->entries[entry].next = cache->first_unused;
    cache->first_unused = entry;
}

static uint64_t victim_key(struct cache *cache, uint32_t capacity) {
    uint32_t drawn = nrand48(cache->random_state) % capacity;
    for (uint32_t step = 0; step < IDLE_SEARCH_LENGTH; step++) {
        const struct cache_entry *entry = &cache->entries[1 + (drawn + step) % capacity];
        if (cache->uses - entry->last_use > (uint64_t)IDLE_USES_PER_SLOT * capacity) return entry->key;
    }
    return cache->entries[1 + drawn].key;
}

static uint32_t take_entry(struct cache *cache, uint32_t capacity) {
    if (!cache->first_unused && cache->filled < capacity) return ++cache->filled;
    if (!cache->first_unused) cache_remove(cache, capacity, victim_key(cache, capacity));
    uint32_t entry = cache->first_unused;
    cache->first_unused = cache->entries[entry].next;
    return entry;
}

bool cache_misses(struct cache *cache, uint32_t capacity, uint64_t key) {
    if (capacity == 0) return false;
    uint32_t entry = *link_to(cache, capacity, key);
    bool is_missing = entry == 0;
    if (is_missing) {
        entry = take_entry(cache, capacity);
        cache->entries[entry] = (struct cache_entry){.key = key};
        *link_to(cache, capacity, key) = entry;
    }
    cache->entries[entry].last_use = ++cache->uses;
    return is_missing;
}
