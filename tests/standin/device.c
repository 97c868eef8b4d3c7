/* The one device: its attributes, its port, its contexts and their protection domains. */
#include "standin.h"

#include <endian.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

static struct ibv_device the_device = {.name = "standin0", .node_type = IBV_NODE_CA, .transport_type = IBV_TRANSPORT_IB};

struct ibv_device **ibv_get_device_list(int *count) {
    static struct ibv_device *list[] = {&the_device, NULL};
    if (count) *count = 1;
    return list;
}

void ibv_free_device_list(UNUSED struct ibv_device **list) {}

const char *ibv_get_device_name(struct ibv_device *device) {
    return device->name;
}

__be64 ibv_get_device_guid(UNUSED struct ibv_device *device) {
    return htobe64(0x0200000000000001);
}

int ibv_get_device_index(UNUSED struct ibv_device *device) {
    return 0;
}

struct ibv_context *ibv_open_device(struct ibv_device *device) {
    /* Never readable: this device has no asynchronous events. */
    int events = eventfd(0, EFD_CLOEXEC);
    if (events < 0) return NULL;
    struct context *context = allocate(1, sizeof *context);
    context->verbs = (struct ibv_context){
        .device = device,
        .cmd_fd = -1,
        .async_fd = events,
        .num_comp_vectors = 1,
        .ops = {.post_send = settings.checked ? post_checked : post_bare, .post_recv = post_receive, .poll_cq = poll_cq},
    };
    totals.live_contexts++;
    return &context->verbs;
}

int ibv_close_device(struct ibv_context *verbs) {
    if (((struct context *)verbs)->children) {
        violation("context closed before its PDs and CQs", EBUSY);
        return -1;
    }
    close(verbs->async_fd);
    free(verbs);
    totals.live_contexts--;
    return 0;
}

int ibv_get_async_event(struct ibv_context *context, UNUSED struct ibv_async_event *event) {
    eventfd_t nothing;
    eventfd_read(context->async_fd, &nothing);
    return -1;
}

int ibv_query_device(UNUSED struct ibv_context *context, struct ibv_device_attr *out) {
    *out = (struct ibv_device_attr){
        .fw_ver = "0.0.standin",
        .vendor_id = 0x02c9,
        .vendor_part_id = 4123,
        .phys_port_cnt = 1,
        .max_pkeys = 128,
        .max_pd = 1 << 23,
        .max_ah = 1 << 30,
        .max_mr = MAX_REGIONS,
        .max_mr_size = UINT64_MAX,
        .page_size_cap = UINT64_MAX << 12,
        .max_cq = 1 << 24,
        .max_cqe = MAX_CQ_ENTRIES,
        .max_qp = MAX_QPS,
        .max_qp_wr = MAX_QUEUE_DEPTH,
        .max_sge = MAX_SGES,
        .max_sge_rd = MAX_SGES,
        .max_qp_rd_atom = MAX_RD_ATOMIC,
        .max_qp_init_rd_atom = MAX_RD_ATOMIC,
        .atomic_cap = IBV_ATOMIC_HCA,
    };
    return 0;
}

int ibv_query_port(UNUSED struct ibv_context *context, uint8_t port, struct _compat_ibv_port_attr *out) {
    enum { WIDTH_4X = 2, SPEED_50_GBPS = 64, LINK_UP = 5 };
    if (port != 1) return errno = EINVAL;
    struct ibv_port_attr attributes = {
        .state = IBV_PORT_ACTIVE,
        .phys_state = LINK_UP,
        .active_width = WIDTH_4X,
        .active_speed = SPEED_50_GBPS,
        .link_layer = settings.infiniband ? IBV_LINK_LAYER_INFINIBAND : IBV_LINK_LAYER_ETHERNET,
        .lid = settings.infiniband ? 7 : 0,
        .max_mtu = IBV_MTU_4096,
        .active_mtu = settings.mtu,
        .max_msg_sz = 1 << 30,
        .gid_tbl_len = GID_TABLE_LENGTH,
        .pkey_tbl_len = 1,
    };
    /* The caller's struct may be the old one, which ends here. */
    memcpy(out, &attributes, offsetof(struct ibv_port_attr, port_cap_flags2));
    return 0;
}

struct ibv_pd *ibv_alloc_pd(struct ibv_context *context) {
    struct pd *pd = allocate(1, sizeof *pd);
    pd->verbs.context = context;
    ((struct context *)context)->children++;
    totals.live_pds++;
    return &pd->verbs;
}

int ibv_dealloc_pd(struct ibv_pd *verbs) {
    if (((struct pd *)verbs)->children) return violation("PD freed before its QPs, MRs and address handles", EBUSY);
    ((struct context *)verbs->context)->children--;
    totals.live_pds--;
    free(verbs);
    return 0;
}

struct ibv_srq *ibv_create_srq(UNUSED struct ibv_pd *pd, UNUSED struct ibv_srq_init_attr *wanted) {
    return no_object(EOPNOTSUPP);
}
