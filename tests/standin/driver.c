/* The kernel driver: it hands each uverbs command to its object, and keeps contexts, PDs and address handles. */
#include "standin.h"

#include <sys/eventfd.h>
#include <unistd.h>

/* A context's doorbell registers. Its first few QPs get one each, and the rest share locked ones. */
enum { REGISTERS = 16, DEDICATED_REGISTERS = 4, SHARED_REGISTERS = REGISTERS - DEDICATED_REGISTERS };
enum { MOST_CONTEXTS = 4096 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static struct context {
    int file;
    uint32_t pds, qps_made;
} contexts[MOST_CONTEXTS];
static int context_count;

static struct handles pd_handles = {.most = MAX_PDS};
static long pd_children[MAX_PDS];

static struct context *context_of(int file) {
    for (int i = 0; i < context_count; i++)
        if (contexts[i].file == file) return &contexts[i];
    return NULL;
}

static int open_context(int file, struct ib_uverbs_get_context_resp *out) {
    if (context_count == MOST_CONTEXTS) return ENOMEM;
    /* Never readable: this device has no asynchronous events. */
    int events = eventfd(0, EFD_CLOEXEC);
    if (events < 0) return errno;
    contexts[context_count++] = (struct context){.file = file};
    totals.live_contexts++;
    *out = (struct ib_uverbs_get_context_resp){.async_fd = events, .num_comp_vectors = 1};
    *(struct mlx5_ib_alloc_ucontext_resp *)(out + 1) = (struct mlx5_ib_alloc_ucontext_resp){
        .response_length = sizeof(struct mlx5_ib_alloc_ucontext_resp),
        .num_ports = 1,
        .qp_tab_size = MAX_QPS,
        .max_send_wqebb = MAX_QUEUE_DEPTH,
        .max_recv_wr = MAX_QUEUE_DEPTH,
        .max_srq_recv_wr = MAX_QUEUE_DEPTH,
        .max_sq_desc_sz = 1024,
        .max_rq_desc_sz = 512,
        .cache_line_size = 64,
        .cqe_version = 1,
        .cmds_supp_uhw = MLX5_USER_CMDS_SUPP_UHW_CREATE_AH,
        .tot_bfregs = REGISTERS,
        .bf_reg_size = 512,
        .log_uar_size = 12,
        .num_uars_per_page = 1,
        .num_dyn_bfregs = 1024,
    };
    return 0;
}

void close_context(int file) {
    pthread_mutex_lock(&lock);
    struct context *context = context_of(file);
    if (context) {
        if (context->pds || context_has_cqs(file)) violation("context closed before its PDs and CQs", 0);
        *context = contexts[--context_count];
        totals.live_contexts--;
    }
    pthread_mutex_unlock(&lock);
}

static int describe_device(struct ib_uverbs_query_device_resp *out) {
    *out = (struct ib_uverbs_query_device_resp){
        .vendor_id = 0x02c9,
        .vendor_part_id = 4123,
        .phys_port_cnt = 1,
        .max_pkeys = PKEY_TABLE_LENGTH,
        .max_pd = MAX_PDS,
        .max_ah = 1 << 30,
        .max_mr = MAX_REGIONS,
        .max_mr_size = UINT64_MAX,
        .page_size_cap = UINT64_MAX << 12,
        .max_cq = MAX_CQS,
        .max_cqe = MAX_CQ_ENTRIES,
        .max_qp = MAX_QPS,
        .max_qp_wr = MAX_QUEUE_DEPTH,
        .max_sge = MAX_SGES,
        .max_sge_rd = MAX_SGES,
        .max_qp_rd_atom = MAX_RD_ATOMIC,
        .max_qp_init_rd_atom = MAX_RD_ATOMIC,
        .max_srq = MAX_SRQS,
        .max_srq_wr = MAX_QUEUE_DEPTH - 1,
        .max_srq_sge = MAX_SGES + 1,
        .device_cap_flags = settings.has_xrc_and_dc ? IBV_DEVICE_XRC : 0,
        .atomic_cap = IBV_ATOMIC_HCA,
    };
    return 0;
}

static int allocate_pd(struct context *context, struct ib_uverbs_alloc_pd_resp *out) {
    if (!take_handle(&pd_handles, &out->pd_handle)) return ENOMEM;
    context->pds++;
    totals.live_pds++;
    return 0;
}

static int free_pd(struct context *context, uint32_t pd) {
    if (pd_children[pd]) return violation("PD freed before its QPs, SRQs, MRs and address handles", EBUSY);
    return_handle(&pd_handles, pd);
    context->pds--;
    totals.live_pds--;
    return 0;
}

void count_in_pd(uint32_t pd, long change) {
    pd_children[pd] += change;
}

/* The provider keeps the address itself, so the handle need only name the PD. On InfiniBand it sends no command. */
static int create_address_handle(const struct ib_uverbs_create_ah *in, struct ib_uverbs_create_ah_resp *out) {
    const struct ib_uverbs_global_route *route = &in->attr.grh;
    int error = check_address((struct address){route->dgid, in->attr.dlid, route->sgid_index, route->hop_limit, in->attr.is_global});
    if (error) return error;
    forget_dead_nics();
    count_in_pd(in->pd_handle, +1);
    out->ah_handle = in->pd_handle;
    return 0;
}

/* Each page of registers has two for doorbells, and then two that are not used. */
static uint32_t next_doorbell_register(struct context *context) {
    uint32_t nth = context->qps_made++;
    uint32_t index = nth < DEDICATED_REGISTERS ? SHARED_REGISTERS + nth : 1 + nth % (SHARED_REGISTERS - 1);
    return index / 2 * 4 + index % 2;
}

/* A command and its answer each have a part that all drivers share, and then mlx5's own. */
struct command {
    const void *in, *mlx5_in;
    void *out, *mlx5_out;
};

/* Firmware takes its time over each command on a QP, and serves one at a time. */
static int after_firmware(int outcome) {
    if (settings.command_us) usleep(settings.command_us);
    return outcome;
}

static int create_qp_in(struct context *context, struct command command) {
    ((struct mlx5_ib_create_qp_resp *)command.mlx5_out)->bfreg_index = next_doorbell_register(context);
    return after_firmware(create_qp(command.in, command.mlx5_in, command.out));
}

static int run_extended(struct context *context, const struct ib_uverbs_cmd_hdr *header) {
    const struct ib_uverbs_ex_cmd_hdr *extension = (const void *)(header + 1);
    const uint64_t *in = (const void *)(extension + 1);
    uint64_t *out = (void *)(uintptr_t)extension->response;
    struct command command = {in, in + header->in_words, out, out + header->out_words};
    switch (header->command & IB_USER_VERBS_CMD_COMMAND_MASK) {
    case IB_USER_VERBS_EX_CMD_CREATE_CQ:
        return create_cq(context->file, ((const struct ib_uverbs_ex_create_cq *)in)->cqe, command.mlx5_in, command.out, command.mlx5_out);
    case IB_USER_VERBS_EX_CMD_CREATE_QP:
        return create_qp_in(context, command);
    case IB_USER_VERBS_EX_CMD_MODIFY_QP:
        if (extension->provider_out_words) {
            uint32_t number = FIRST_QP_NUMBER + ((const struct ib_uverbs_modify_qp *)in)->qp_handle;
            struct mlx5_ib_modify_qp_resp *answer = command.mlx5_out;
            answer->response_length = offsetof(struct mlx5_ib_modify_qp_resp, dctn) + sizeof answer->dctn;
            answer->dctn = number;
        }
        return after_firmware(modify_qp(command.in));
    default:
        return EOPNOTSUPP;
    }
}

static int run_plain(int file, struct context *context, const struct ib_uverbs_cmd_hdr *header) {
    /* A command that has an answer starts with the answer's address. */
    const void *in = header + 1;
    void *out = header->out_words ? (void *)(uintptr_t)*(const uint64_t *)in : NULL;
    if (out) memset(out, 0, 4 * header->out_words);
    switch (header->command) {
    case IB_USER_VERBS_CMD_GET_CONTEXT:
        return open_context(file, out);
    case IB_USER_VERBS_CMD_QUERY_DEVICE:
        return describe_device(out);
    case IB_USER_VERBS_CMD_QUERY_PORT:
        if (((const struct ib_uverbs_query_port *)in)->port_num != 1) return EINVAL;
        describe_port(out);
        return 0;
    case IB_USER_VERBS_CMD_ALLOC_PD:
        return allocate_pd(context, out);
    case IB_USER_VERBS_CMD_DEALLOC_PD:
        return free_pd(context, ((const struct ib_uverbs_dealloc_pd *)in)->pd_handle);
    case IB_USER_VERBS_CMD_REG_MR:
        return register_region(in, out);
    case IB_USER_VERBS_CMD_DEREG_MR:
        return deregister_region(((const struct ib_uverbs_dereg_mr *)in)->mr_handle);
    case IB_USER_VERBS_CMD_CREATE_AH:
        return create_address_handle(in, out);
    case IB_USER_VERBS_CMD_DESTROY_AH:
        count_in_pd(((const struct ib_uverbs_destroy_ah *)in)->ah_handle, -1);
        return 0;
    case IB_USER_VERBS_CMD_CREATE_CQ: {
        const struct ib_uverbs_create_cq *wanted = in;
        struct ib_uverbs_create_cq_resp *granted = out;
        return create_cq(file, wanted->cqe, (const void *)(wanted + 1), granted, (void *)(granted + 1));
    }
    case IB_USER_VERBS_CMD_DESTROY_CQ:
        return destroy_cq(((const struct ib_uverbs_destroy_cq *)in)->cq_handle);
    case IB_USER_VERBS_CMD_CREATE_SRQ:
        return create_srq(in, out);
    case IB_USER_VERBS_CMD_CREATE_XSRQ:
        return create_xrc_queue(in, out);
    case IB_USER_VERBS_CMD_OPEN_XRCD:
        return open_xrcd(out);
    case IB_USER_VERBS_CMD_CLOSE_XRCD:
        return close_xrcd(((const struct ib_uverbs_close_xrcd *)in)->xrcd_handle);
    case IB_USER_VERBS_CMD_DESTROY_SRQ:
        return destroy_srq(((const struct ib_uverbs_destroy_srq *)in)->srq_handle);
    case IB_USER_VERBS_CMD_CREATE_QP: {
        /* After the answer's address, it is the start of the extended command. */
        const struct ib_uverbs_create_qp *wanted = in;
        struct ib_uverbs_create_qp_resp *granted = out;
        return create_qp_in(context, (struct command){&wanted->user_handle, wanted + 1, granted, granted + 1});
    }
    case IB_USER_VERBS_CMD_MODIFY_QP:
        return after_firmware(modify_qp(in));
    case IB_USER_VERBS_CMD_QUERY_QP:
        return query_qp(((const struct ib_uverbs_query_qp *)in)->qp_handle, out);
    case IB_USER_VERBS_CMD_DESTROY_QP:
        return after_firmware(destroy_qp(((const struct ib_uverbs_destroy_qp *)in)->qp_handle));
    default:
        return EOPNOTSUPP;
    }
}

int run_command(int file, const struct ib_uverbs_cmd_hdr *header) {
    pthread_mutex_lock(&lock);
    struct context *context = context_of(file);
    bool is_extended = header->command & IB_USER_VERBS_CMD_FLAG_EXTENDED;
    int error = is_extended ? run_extended(context, header) : run_plain(file, context, header);
    pthread_mutex_unlock(&lock);
    return error;
}
