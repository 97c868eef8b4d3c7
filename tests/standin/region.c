/* Memory regions. As on mlx5, one key serves both ends: the region's index, and a byte that changes when it is reused. */
#include "standin.h"

#include <stdio.h>

enum { KEY_VARIANT_BITS = 8, SMALL_PAGE_BITS = 12, HUGE_PAGE_BITS = 21 };

static struct handles handles = {.most = MAX_REGIONS};

/* As in the kernel's driver, a region has huge pages only if all of its memory lies on them. */
static uint8_t page_bits_at(uint64_t address) {
    FILE *maps = fopen("/proc/self/smaps", "re");
    if (!maps) give_up("read /proc/self/smaps");
    uint64_t start = 0, end = 0, from, to, kibibytes;
    bool is_huge = false;
    for (char line[256]; start <= address && fgets(line, sizeof line, maps);) {
        if (sscanf(line, "%lx-%lx ", &from, &to) == 2) start = from, end = to;
        if (address < start || address >= end) continue;
        if (sscanf(line, "KernelPageSize: %lu", &kibibytes) == 1) is_huge |= kibibytes << 10 >= 1 << HUGE_PAGE_BITS;
        if (sscanf(line, "AnonHugePages: %lu", &kibibytes) == 1) is_huge |= kibibytes << 10 == end - start;
    }
    fclose(maps);
    return is_huge ? HUGE_PAGE_BITS : SMALL_PAGE_BITS;
}

int register_region(const struct ib_uverbs_reg_mr *in, struct ib_uverbs_reg_mr_resp *out) {
    static uint32_t registrations;
    bool peers_write = in->access_flags & (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC);
    if (peers_write && !(in->access_flags & IBV_ACCESS_LOCAL_WRITE))
        return violation("MR allows remote writes but not local ones", EINVAL);
    if (in->hca_va != in->start || in->access_flags & IBV_ACCESS_ON_DEMAND) return EOPNOTSUPP;
    uint32_t index;
    if (!take_handle(&handles, &index)) return ENOMEM;
    uint32_t key = index << KEY_VARIANT_BITS | (1 + registrations++ % UINT8_MAX);
    uint8_t page_bits = settings.page_cache ? page_bits_at(in->start) : SMALL_PAGE_BITS;
    own_nic->regions[index] = (struct region){in->start, in->length, key, in->pd_handle, in->access_flags, page_bits};
    *out = (struct ib_uverbs_reg_mr_resp){.mr_handle = index, .lkey = key, .rkey = key};
    count_in_pd(in->pd_handle, +1);
    totals.live_regions++;
    return 0;
}

int deregister_region(uint32_t handle) {
    struct region *region = &own_nic->regions[handle];
    region->key = 0;
    count_in_pd(region->pd, -1);
    return_handle(&handles, handle);
    totals.live_regions--;
    return 0;
}

const struct region *region_with(const struct nic *nic, uint32_t key) {
    uint32_t index = key >> KEY_VARIANT_BITS;
    return key != 0 && index < MAX_REGIONS && nic->regions[index].key == key ? &nic->regions[index] : NULL;
}

bool region_grants(const struct region *region, uint32_t pd, struct iovec range, unsigned access) {
    uint64_t start = (uintptr_t)range.iov_base;
    if (!region || region->pd != pd || (region->access & access) != access) return false;
    return start >= region->start && range.iov_len <= region->length && start - region->start <= region->length - range.iov_len;
}
