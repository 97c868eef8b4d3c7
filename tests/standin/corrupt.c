/* A shim that damages the data of every request, to prove that verification notices. It is a library of its
 * own, and goes before the stand-in, if there is one, in LD_PRELOAD. With CORRUPT_LENGTH, only posts that begin
 * with a request of so many bytes are damaged. */
#include <dlfcn.h>
#include <infiniband/verbs.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

typedef struct ibv_context *open_function(struct ibv_device *);
typedef int post_function(struct ibv_qp *, struct ibv_send_wr *, struct ibv_send_wr **);

/* One for the process, so all the devices that it opens must have the same provider. */
static post_function *_Atomic real_post;

/* The NIC may read the buffer at any later time, so the bit stays flipped until the buffer is posted again. */
static void flip_last_byte(const struct ibv_send_wr *request) {
    for (int i = request->num_sge - 1; i >= 0; i--) {
        const struct ibv_sge *buffer = &request->sg_list[i];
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
        if (!shift_field(request, +1)) flip_last_byte(request);
    int result = real_post(qp, first, refused);
    /* Callers post the same requests again, and the damage must not add up. */
    for (struct ibv_send_wr *request = first; request; request = request->next) shift_field(request, -1);
    return result;
}

static open_function *real_open(void) {
    void *next = dlsym(RTLD_NEXT, "ibv_open_device");
    /* Before glibc 2.36, that finds libibverbs' oldest version of the symbol, which has other structs. */
    if (next == dlvsym(RTLD_NEXT, "ibv_open_device", "IBVERBS_1.0")) next = dlvsym(RTLD_NEXT, "ibv_open_device", "IBVERBS_1.1");
    return (open_function *)next;
}

struct ibv_context *ibv_open_device(struct ibv_device *device) {
    struct ibv_context *context = real_open()(device);
    if (context) {
        real_post = context->ops.post_send;
        context->ops.post_send = post_damaged;
    }
    return context;
}
