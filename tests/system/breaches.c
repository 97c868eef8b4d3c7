/* Breaks the rule that its argument names, on two RC QPs of one process, and prints the status of the completion. */
#include <infiniband/verbs.h>
#include <stdio.h>
#include <string.h>

static const char *breach;

static int breaks(const char *rule) {
    return strcmp(breach, rule) == 0;
}

static void connect_qp(struct ibv_qp *qp, union ibv_gid gid, uint32_t peer) {
    struct ibv_qp_attr to = {
        .port_num = 1,
        .qp_access_flags = IBV_ACCESS_REMOTE_WRITE,
        .ah_attr = {.port_num = 1, .is_global = 1, .grh = {.dgid = gid, .hop_limit = 1, .sgid_index = breaks("gid") ? 1 : 3}},
        .path_mtu = breaks("mtu") ? IBV_MTU_4096 : IBV_MTU_1024,
        .dest_qp_num = peer,
        .max_rd_atomic = 1,
        .max_dest_rd_atomic = 1,
        .min_rnr_timer = 1,
        .rnr_retry = 2,
    };
    const int masks[] = {
        [IBV_QPS_INIT] = IBV_QP_PORT | IBV_QP_PKEY_INDEX | IBV_QP_ACCESS_FLAGS,
        [IBV_QPS_RTR] = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
        [IBV_QPS_RTS] = IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY,
    };
    for (to.qp_state = IBV_QPS_INIT + breaks("state"); to.qp_state <= IBV_QPS_RTS; to.qp_state++)
        ibv_modify_qp(qp, &to, IBV_QP_STATE | masks[to.qp_state]);
}

int main(int count, char **words) {
    static char memory[128];
    breach = words[count - 1];
    struct ibv_device **devices = ibv_get_device_list(NULL);
    struct ibv_context *context = ibv_open_device(devices[0]);
    struct ibv_pd *pd = ibv_alloc_pd(context);
    struct ibv_mr *mr = ibv_reg_mr(pd, memory, 64, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE);
    struct ibv_cq *cq = ibv_create_cq(context, 1, NULL, NULL, 0);
    struct ibv_qp_init_attr wanted = {.send_cq = cq, .recv_cq = cq, .qp_type = IBV_QPT_RC, .cap = {4, 1, 1, 1, 0}, .sq_sig_all = 1};
    struct ibv_qp *sender = ibv_create_qp(pd, &wanted), *receiver = ibv_create_qp(pd, &wanted);
    union ibv_gid gid;
    ibv_query_gid(context, 1, 3, &gid);
    connect_qp(sender, gid, receiver->qp_num);
    connect_qp(receiver, gid, sender->qp_num + 7 * breaks("peer"));

    struct ibv_sge buffer = {(uintptr_t)memory, 8, mr->lkey + breaks("lkey")};
    struct ibv_send_wr *refused, request = {
        .sg_list = &buffer,
        .num_sge = 1,
        .opcode = breaks("access") ? IBV_WR_RDMA_READ : breaks("receive") ? IBV_WR_SEND : IBV_WR_RDMA_WRITE,
        .wr.rdma = {(uintptr_t)memory + (breaks("bounds") ? 60 : 8), mr->rkey},
    };
    int posts = breaks("overflow") ? 100 : breaks("overrun") ? 3 : 1, error = 0;
    while (posts-- > 0 && !error) error = ibv_post_send(sender, &request, &refused);
    struct ibv_wc done;
    while (!error && ibv_poll_cq(cq, 1, &done) == 0) continue;
    puts(error ? "refused" : ibv_wc_status_str(done.status));

    if (breaks("order")) ibv_destroy_cq(cq);
    ibv_destroy_qp(sender);
    ibv_destroy_qp(receiver);
    ibv_destroy_cq(cq);
    if (!breaks("leak")) ibv_dereg_mr(mr);
    ibv_dealloc_pd(pd);
    ibv_close_device(context);
    ibv_free_device_list(devices);
}
