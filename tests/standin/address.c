/* The GID table, address handles, and what makes an address reachable. */
#include "standin.h"

#include <string.h>

/* As on mlx5, each address appears as RoCE v1 and then as v2. InfiniBand has the first entry alone. */
enum { ROCE_GIDS = 4, ROUTABLE_GID = 3 };
static const union ibv_gid LINK_LOCAL = {.raw = {0xfe, 0x80, [15] = 1}};
static const union ibv_gid IPV4 = {.raw = {[10] = 0xff, 0xff, 192, 0, 2, 1}};

static int look_up(uint32_t port, uint32_t index, struct ibv_gid_entry *out) {
    memset(out, 0, sizeof *out);
    if (port != 1 || index >= GID_TABLE_LENGTH) return EINVAL;
    if (index >= (settings.infiniband ? 1 : ROCE_GIDS)) return ENODATA;
    out->gid = index < 2 ? LINK_LOCAL : IPV4;
    out->gid_index = index;
    out->port_num = port;
    out->gid_type = IBV_GID_TYPE_IB;
    if (!settings.infiniband) {
        out->gid_type = index & 1 ? IBV_GID_TYPE_ROCE_V2 : IBV_GID_TYPE_ROCE_V1;
        out->ndev_ifindex = 1;
    }
    return 0;
}

int _ibv_query_gid_ex(UNUSED struct ibv_context *context, uint32_t port, uint32_t index, struct ibv_gid_entry *out,
                      UNUSED uint32_t flags, UNUSED size_t entry_size) {
    return look_up(port, index, out);
}

ssize_t _ibv_query_gid_table(UNUSED struct ibv_context *context, struct ibv_gid_entry *out, size_t room,
                             UNUSED uint32_t flags, UNUSED size_t entry_size) {
    size_t count = 0;
    while (count < room && look_up(1, count, &out[count]) == 0) count++;
    return count;
}

int ibv_query_gid(UNUSED struct ibv_context *context, uint8_t port, int index, union ibv_gid *out) {
    struct ibv_gid_entry entry;
    if (look_up(port, index, &entry) == EINVAL) return -1;
    *out = entry.gid;
    return 0;
}

/* Private to rdma-core, whose ibv_devinfo calls it. 1 is RoCE v2. */
int ibv_query_gid_type(UNUSED struct ibv_context *context, uint8_t port, unsigned index, int *out) {
    struct ibv_gid_entry entry;
    if (look_up(port, index, &entry) == EINVAL) return -1;
    *out = entry.gid_type == IBV_GID_TYPE_ROCE_V2;
    return 0;
}

int ibv_query_pkey(UNUSED struct ibv_context *context, UNUSED uint8_t port, UNUSED int index, __be16 *out) {
    *out = 0xffff;
    return 0;
}

int check_address(const struct ibv_ah_attr *address) {
    if (settings.infiniband) return address->dlid == 0 ? violation("InfiniBand address has no LID", EINVAL) : 0;
    if (!address->is_global) return violation("RoCE address has no GRH", EINVAL);
    if (address->grh.hop_limit == 0) return violation("RoCE address has a hop limit of 0", EINVAL);
    if (address->grh.sgid_index != ROUTABLE_GID) return violation("source GID is not the IPv4 RoCE v2 entry", EINVAL);
    return 0;
}

struct ibv_ah *ibv_create_ah(struct ibv_pd *pd, struct ibv_ah_attr *address) {
    if (check_address(address)) return NULL;
    struct ibv_ah *handle = allocate(1, sizeof *handle);
    *handle = (struct ibv_ah){.context = pd->context, .pd = pd};
    ((struct pd *)pd)->children++;
    return handle;
}

int ibv_destroy_ah(struct ibv_ah *handle) {
    ((struct pd *)handle->pd)->children--;
    free(handle);
    return 0;
}
