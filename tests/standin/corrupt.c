/* A shim that damages the data of every request, to prove that verification notices. It is a library of its
 * own, and goes before the stand-in, if there is one, in LD_PRELOAD. With CORRUPT_LENGTH, only posts that begin
 * with a request of so many bytes are damaged, and DC is spared. */
#include <dlfcn.h>
#include <infiniband/verbs.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

typedef struct ibv_context *open_function(struct ibv_device *);
typedef int modify_function(struct ibv_qp *, struct ibv_qp_attr *, int);
typedef int post_function(struct ibv_qp *, struct ibv_send_wr *, struct ibv_send_wr **);

/* One for the process, so all the devices that it opens must have the same provider. */
static post_function *_Atomic real_post;

/* The NIC may read the buffer at any later time, so the bit stays flipped until the buffer is posted again. */
static void flip_last_byte(const struct ibv_sge *buffers, int count) {
    for (int i = count - 1; i >= 0; i--) {
        const struct ibv_sge *buffer = &buffers[i];
        if (buffer->length == 0) continue;
        ((volatile uint8_t *)(uintptr_t)buffer->addr)[buffer->length - 1] ^= 1;
        return;
    }
}

/* Moves the field that decides the outcome of a READ or an atomic. False for other requests. */
static bool shift_field(struct ibv_send_wr *request, int64_t sign) {
    switch (request->opcode) {
    case IBV_WR_RDMA_READ:
        request->wr.rdma.remote_addr += 8 * sign;
        return true;
    case IBV_WR_ATOMIC_FETCH_AND_ADD:
        request->wr.atomic.compare_add += sign;
        return true;
    case IBV_WR_ATOMIC_CMP_AND_SWP:
        request->wr.atomic.swap += sign;
        return true;
    default:
        return false;
    }
}

static int post_damaged(struct ibv_qp *qp, struct ibv_send_wr *first, struct ibv_send_wr **refused) {
    const char *length = getenv("CORRUPT_LENGTH");
    if (length && (first->num_sge == 0 || first->sg_list[0].length != strtoul(length, NULL, 10)))
        return real_post(qp, first, refused);
    for (struct ibv_send_wr *request = first; request; request = request->next)
        if (!shift_field(request, +1)) flip_last_byte(request->sg_list, request->num_sge);
    int result = real_post(qp, first, refused);
    /* Callers post the same requests again, and the damage must not add up. */
    for (struct ibv_send_wr *request = first; request; request = request->next) shift_field(request, -1);
    return result;
}

/* A DC initiator builds each request by calls. These are its provider's. */
static struct ibv_qp_ex real_dc;

static void read_damaged(struct ibv_qp_ex *qp, uint32_t key, uint64_t address) {
    real_dc.wr_rdma_read(qp, key, address + 8);
}

static void add_damaged(struct ibv_qp_ex *qp, uint32_t key, uint64_t address, uint64_t added) {
    real_dc.wr_atomic_fetch_add(qp, key, address, added + 1);
}

static void swap_damaged(struct ibv_qp_ex *qp, uint32_t key, uint64_t address, uint64_t compare, uint64_t swap) {
    real_dc.wr_atomic_cmp_swp(qp, key, address, compare, swap + 1);
}

static void set_inline_damaged(struct ibv_qp_ex *qp, void *buffer, size_t length) {
    flip_last_byte(&(struct ibv_sge){.addr = (uintptr_t)buffer, .length = length}, 1);
    real_dc.wr_set_inline_data(qp, buffer, length);
}

static void set_buffers_damaged(struct ibv_qp_ex *qp, size_t count, const struct ibv_sge *buffers) {
    flip_last_byte(buffers, count);
    real_dc.wr_set_sge_list(qp, count, buffers);
}

static void *real(const char *name) {
    void *next = dlsym(RTLD_NEXT, name);
    /* Before glibc 2.36, that finds libibverbs' oldest version of the symbol, which has other structs. */
    return next == dlvsym(RTLD_NEXT, name, "IBVERBS_1.0") ? dlvsym(RTLD_NEXT, name, "IBVERBS_1.1") : next;
}

/* Of the driver's own types of QP, only a DC initiator gets to RTS. */
int ibv_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attributes, int mask) {
    int error = ((modify_function *)real("ibv_modify_qp"))(qp, attributes, mask);
    if (error || qp->qp_type != IBV_QPT_DRIVER || attributes->qp_state != IBV_QPS_RTS || getenv("CORRUPT_LENGTH")) return error;
    struct ibv_qp_ex *initiator = (struct ibv_qp_ex *)qp;
    real_dc = *initiator;
    initiator->wr_rdma_read = read_damaged;
    initiator->wr_atomic_fetch_add = add_damaged;
    initiator->wr_atomic_cmp_swp = swap_damaged;
    initiator->wr_set_inline_data = set_inline_damaged;
    initiator->wr_set_sge_list = set_buffers_damaged;
    return 0;
}

struct ibv_context *ibv_open_device(struct ibv_device *device) {
    struct ibv_context *context = ((open_function *)real("ibv_open_device"))(device);
    if (context) {
        real_post = context->ops.post_send;
        context->ops.post_send = post_damaged;
    }
    return context;
}
