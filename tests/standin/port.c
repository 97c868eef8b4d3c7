/* The port: its addresses, its partitions and its counters, and what makes a peer's address reachable. */
#include "standin.h"

#include <stdio.h>

/* As on mlx5, each address appears as RoCE v1 and then as v2. InfiniBand has the first entry alone. */
enum { LINK_LOCAL_GIDS = 2, ROCE_GIDS = 4, ROUTABLE_GID = 3 };
/* Host N has the address 192.0.2.N on RoCE, and the LID N on InfiniBand. */
static const uint8_t IPV4_PREFIX[15] = {[10] = 0xff, 0xff, 192, 0, 2};
static const uint16_t FULL_MEMBER = 0x8000;

static const char *const COUNTER_FILES[FIRST_NETDEV_COUNTER] = {
    [OUT_OF_BUFFER] = "hw_counters/out_of_buffer",
    [RNR_NAK_RETRY_ERR] = "hw_counters/rnr_nak_retry_err",
    [LOCAL_ACK_TIMEOUT_ERR] = "hw_counters/local_ack_timeout_err",
    [OUT_OF_SEQUENCE] = "hw_counters/out_of_sequence",
    [PACKET_SEQ_ERR] = "hw_counters/packet_seq_err",
};

void describe_port(struct ib_uverbs_query_port_resp *out) {
    enum { WIDTH_4X = 2, SPEED_50_GBPS = 64, LINK_UP = 5 };
    *out = (struct ib_uverbs_query_port_resp){
        .state = IBV_PORT_ACTIVE,
        .phys_state = LINK_UP,
        .active_width = WIDTH_4X,
        .active_speed = SPEED_50_GBPS,
        .link_layer = settings.infiniband ? IBV_LINK_LAYER_INFINIBAND : IBV_LINK_LAYER_ETHERNET,
        .lid = settings.infiniband ? own_nic->host : 0,
        .max_mtu = IBV_MTU_4096,
        .active_mtu = settings.mtu,
        .max_msg_sz = 1 << 30,
        .gid_tbl_len = GID_TABLE_LENGTH,
        .pkey_tbl_len = PKEY_TABLE_LENGTH,
    };
}

/* On a partitioned fabric, a host is only a limited member of the default partition. */
static uint16_t pkey_at(unsigned index) {
    if (settings.partitioned) return index == 0 ? 0x7fff : 0x8001;
    return index == 0 ? 0xffff : 0;
}

bool is_limited_member(uint16_t pkey_index) {
    return !(pkey_at(pkey_index) & FULL_MEMBER);
}

static void print_gid(unsigned index, char *text, size_t room) {
    join_fabric();
    if (index >= (settings.infiniband ? 1 : ROCE_GIDS))
        snprintf(text, room, "0000:0000:0000:0000:0000:0000:0000:0000\n");
    else if (index < LINK_LOCAL_GIDS)
        snprintf(text, room, "fe80:0000:0000:0000:0000:0000:0000:00%02x\n", own_nic->host);
    else
        snprintf(text, room, "0000:0000:0000:0000:0000:ffff:c000:02%02x\n", own_nic->host);
}

static bool read_port_file(const char *name, char *text, size_t room) {
    unsigned index;
    if (sscanf(name, "gids/%u", &index) == 1) {
        print_gid(index, text, room);
        return true;
    }
    if (sscanf(name, "pkeys/%u", &index) == 1) return snprintf(text, room, "0x%04x\n", pkey_at(index));
    if (strcmp(name, "link_layer") == 0) return snprintf(text, room, settings.infiniband ? "InfiniBand\n" : "Ethernet\n");
    for (int counter = 0; counter < FIRST_NETDEV_COUNTER && own_nic; counter++)
        if (strcmp(name, COUNTER_FILES[counter]) == 0) return snprintf(text, room, "%lu\n", own_nic->counters[counter]);
    return false;
}

bool read_device_file(const char *name, char *text, size_t room) {
    const char port[] = "ports/1/";
    if (strncmp(name, port, strlen(port)) == 0) return read_port_file(name + strlen(port), text, room);
    if (strcmp(name, "misses") == 0) {
        const struct nic *nic = nic_of_ancestor();
        return nic && snprintf(text, room, "%.0f\n", nic->engines.misses);
    }
    if (!settings.pcie_mbps) return false;
    /* One lane, whose line code takes a fifth. */
    if (strcmp(name, "device/current_link_speed") == 0) return snprintf(text, room, "%g GT/s PCIe\n", settings.pcie_mbps / 800.0);
    return strcmp(name, "device/current_link_width") == 0 && snprintf(text, room, "1\n");
}

int check_address(struct address address) {
    static uint64_t resolutions;
    if (settings.infiniband) return address.lid == 0 ? violation("InfiniBand address has no LID", EINVAL) : 0;
    if (!address.has_grh) return violation("RoCE address has no GRH", EINVAL);
    if (address.hop_limit == 0) return violation("RoCE address has a hop limit of 0", EINVAL);
    if (address.source_gid_index != ROUTABLE_GID) return violation("source GID is not the IPv4 RoCE v2 entry", EINVAL);
    /* The kernel waits only a second for the neighbour's hardware address. */
    return resolutions++ < settings.slow_neighbours ? ETIMEDOUT : 0;
}

uint8_t host_at(const uint8_t *gid, uint16_t lid) {
    if (settings.infiniband) return lid <= UINT8_MAX ? lid : 0;
    return memcmp(gid, IPV4_PREFIX, sizeof IPV4_PREFIX) == 0 ? gid[sizeof IPV4_PREFIX] : 0;
}
