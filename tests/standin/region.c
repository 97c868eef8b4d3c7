/* Memory regions. Each process lists its own in a memfd, which requesters map through /proc to check remote keys. */
#include "standin.h"

#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#define TABLE_NAME "standin-regions"

struct region {
    uint64_t start, length;
    const struct ibv_pd *pd; /* null once deregistered */
    unsigned access;
    uint32_t next_free;
};

/* Indexed by local key; 0 is never one. Pages that are not touched cost nothing. */
struct table {
    uint32_t highest_key, first_free;
    struct region regions[MAX_REGIONS + 1];
};

struct peer {
    pid_t process;
    const struct table *table;
    struct peer *next;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct table *own;
static struct peer *_Atomic peers;

static struct table *map_table(int file, int protection) {
    void *table = mmap(NULL, sizeof(struct table), protection, MAP_SHARED, file, 0);
    return table == MAP_FAILED ? NULL : table;
}

static struct table *create_table(void) {
    /* Under Yama, only ancestors could otherwise reach this process's memory. */
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0);
    /* It stays open, since that is how peers find it. */
    int file = memfd_create(TABLE_NAME, MFD_CLOEXEC);
    return file < 0 || ftruncate(file, sizeof(struct table)) ? NULL : map_table(file, PROT_READ | PROT_WRITE);
}

static const struct table *find_table(pid_t process) {
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/fd", process);
    DIR *files = opendir(path);
    if (!files) return NULL;
    const struct table *table = NULL;
    for (struct dirent *entry; !table && (entry = readdir(files));) {
        char name[64] = "";
        if (readlinkat(dirfd(files), entry->d_name, name, sizeof name - 1) < 0 || !strstr(name, "memfd:" TABLE_NAME)) continue;
        int file = openat(dirfd(files), entry->d_name, O_RDONLY | O_CLOEXEC);
        if (file < 0) continue;
        table = map_table(file, PROT_READ);
        close(file);
    }
    closedir(files);
    return table;
}

/* Two threads may both add a peer, which does no harm. */
static const struct table *table_of(pid_t process) {
    for (const struct peer *peer = peers; peer; peer = peer->next)
        if (peer->process == process) return peer->table;
    const struct table *table = find_table(process);
    if (!table) return NULL;
    struct peer *peer = allocate(1, sizeof *peer);
    pthread_mutex_lock(&lock);
    *peer = (struct peer){process, table, peers};
    peers = peer;
    pthread_mutex_unlock(&lock);
    return table;
}

/* Returns the region's local key, or 0 if there is no room. */
static uint32_t add_region(struct region region) {
    uint32_t key = 0;
    pthread_mutex_lock(&lock);
    if (!own) own = create_table();
    if (own && own->first_free) {
        key = own->first_free;
        own->first_free = own->regions[key].next_free;
    } else if (own && own->highest_key < MAX_REGIONS) {
        key = ++own->highest_key;
    }
    if (key) own->regions[key] = region;
    pthread_mutex_unlock(&lock);
    return key;
}

struct ibv_mr *ibv_reg_mr(struct ibv_pd *pd, void *start, size_t length, int access) {
    bool peers_write = access & (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC);
    if (peers_write && !(access & IBV_ACCESS_LOCAL_WRITE))
        return no_object(violation("MR allows remote writes but not local ones", EINVAL));
    uint32_t key = add_region((struct region){.start = (uintptr_t)start, .length = length, .pd = pd, .access = access});
    if (!key) return no_object(ENOMEM);
    struct ibv_mr *mr = allocate(1, sizeof *mr);
    *mr = (struct ibv_mr){.context = pd->context, .pd = pd, .addr = start, .length = length, .lkey = key};
    mr->rkey = (uint32_t)getpid() << KEY_TAG_BITS | key % KEY_TAGS;
    ((struct pd *)pd)->children++;
    totals.live_regions++;
    return mr;
}

struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *pd, void *start, size_t length, uint64_t iova, unsigned access) {
    return iova == (uintptr_t)start ? ibv_reg_mr(pd, start, length, access) : no_object(EOPNOTSUPP);
}

int ibv_dereg_mr(struct ibv_mr *mr) {
    pthread_mutex_lock(&lock);
    own->regions[mr->lkey].pd = NULL;
    own->regions[mr->lkey].next_free = own->first_free;
    own->first_free = mr->lkey;
    pthread_mutex_unlock(&lock);
    ((struct pd *)mr->pd)->children--;
    totals.live_regions--;
    free(mr);
    return 0;
}

static bool covers(const struct region *region, uint64_t address, uint64_t bytes) {
    return address >= region->start && bytes <= region->length && address - region->start <= region->length - bytes;
}

int check_local_buffer(const struct ibv_pd *pd, const struct ibv_sge *buffer) {
    const struct region *region = own && buffer->lkey <= MAX_REGIONS ? &own->regions[buffer->lkey] : NULL;
    if (!region || region->pd != pd) return violation("local key names no MR of the QP's PD", EINVAL);
    return covers(region, buffer->addr, buffer->length) ? 0 : violation("SGE lies outside its MR", EINVAL);
}

/* A remote key has room for only part of the local one, so any region that shares that part may grant the access. */
enum ibv_wc_status check_target(struct target target, uint32_t bytes, unsigned access) {
    if (owner_of(target.key) == 0) {
        violation("remote key names no MR", 0);
        return IBV_WC_REM_ACCESS_ERR;
    }
    const struct table *table = table_of(owner_of(target.key));
    if (!table) return IBV_WC_RETRY_EXC_ERR;
    bool deregistered = false;
    for (uint32_t key = target.key % KEY_TAGS; key <= table->highest_key; key += KEY_TAGS) {
        const struct region *region = &table->regions[key];
        if (!covers(region, target.address, bytes) || !(region->access & access)) continue;
        if (region->pd) return IBV_WC_SUCCESS;
        deregistered = true;
    }
    /* A peer that gives up takes its regions with it, and that is not the requester's fault. */
    if (!deregistered) violation("remote key does not grant this range or access", 0);
    return IBV_WC_REM_ACCESS_ERR;
}
