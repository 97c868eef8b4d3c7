/* The bytes of WRITEs, READs and atomics, which the kernel copies between the two processes. */
#include "standin.h"

#include <pthread.h>
#include <string.h>
#include <sys/uio.h>

enum direction { FROM_PEER, TO_PEER };

static enum ibv_wc_status copy(enum direction direction, const struct iovec *local, int pieces, struct target target, size_t bytes) {
    struct iovec remote = {(void *)(uintptr_t)target.address, bytes};
    pid_t owner = owner_of(target.key);
    ssize_t copied = direction == TO_PEER ? process_vm_writev(owner, local, pieces, &remote, 1, 0)
                                          : process_vm_readv(owner, local, pieces, &remote, 1, 0);
    if (copied == (ssize_t)bytes) return IBV_WC_SUCCESS;
    return copied < 0 && errno == ESRCH ? IBV_WC_RETRY_EXC_ERR : IBV_WC_REM_ACCESS_ERR;
}

/* The lock is this process's, so two requester processes can lose each other's updates. */
static enum ibv_wc_status apply_atomic(const struct ibv_send_wr *request, struct target target) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    uint64_t word = 0, operand = request->wr.atomic.compare_add;
    struct iovec local = {&word, sizeof word};
    bool adds = request->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD;

    pthread_mutex_lock(&lock);
    enum ibv_wc_status status = copy(FROM_PEER, &local, 1, target, sizeof word);
    uint64_t found = word;
    if (status == IBV_WC_SUCCESS && (adds || found == operand)) {
        word = adds ? found + operand : request->wr.atomic.swap;
        status = copy(TO_PEER, &local, 1, target, sizeof word);
    }
    pthread_mutex_unlock(&lock);

    const char *result = (const char *)&found;
    for (int i = 0; i < request->num_sge; result += request->sg_list[i++].length)
        memcpy((void *)(uintptr_t)request->sg_list[i].addr, result, request->sg_list[i].length);
    return status;
}

enum ibv_wc_status move_data(const struct ibv_send_wr *request, uint32_t bytes) {
    if (is_send(request) || bytes == 0) return IBV_WC_SUCCESS;
    bool reads = request->opcode == IBV_WR_RDMA_READ;
    unsigned access = is_atomic(request) ? IBV_ACCESS_REMOTE_ATOMIC : reads ? IBV_ACCESS_REMOTE_READ : IBV_ACCESS_REMOTE_WRITE;
    struct target target = target_of(request);
    enum ibv_wc_status status = check_target(target, bytes, access);
    if (status != IBV_WC_SUCCESS) return status;
    if (is_atomic(request)) return apply_atomic(request, target);

    struct iovec local[MAX_SGES];
    for (int i = 0; i < request->num_sge; i++)
        local[i] = (struct iovec){(void *)(uintptr_t)request->sg_list[i].addr, request->sg_list[i].length};
    return copy(reads ? FROM_PEER : TO_PEER, local, request->num_sge, target, bytes);
}
