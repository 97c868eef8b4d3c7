/* Memory regions. As on mlx5, one key serves both ends: the region's index, and a byte that changes when it is reused. */
#include "standin.h"

enum { KEY_VARIANT_BITS = 8 };

static struct handles handles = {.most = MAX_REGIONS};

int register_region(const struct ib_uverbs_reg_mr *in, struct ib_uverbs_reg_mr_resp *out) {
    static uint32_t registrations;
    bool peers_write = in->access_flags & (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC);
    if (peers_write && !(in->access_flags & IBV_ACCESS_LOCAL_WRITE))
        return violation("MR allows remote writes but not local ones", EINVAL);
    if (in->hca_va != in->start || in->access_flags & IBV_ACCESS_ON_DEMAND) return EOPNOTSUPP;
    uint32_t index;
    if (!take_handle(&handles, &index)) return ENOMEM;
    uint32_t key = index << KEY_VARIANT_BITS | (1 + registrations++ % UINT8_MAX);
    own_nic->regions[index] = (struct region){in->start, in->length, key, in->pd_handle, in->access_flags};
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
