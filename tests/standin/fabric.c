/* How processes find each other's NICs.
 *
 * A process becomes host N by locking byte N of the file that STANDIN_FABRIC names. The kernel tells who holds a lock,
 * and releases it when that process ends. The NIC itself is a memfd, which peers open through /proc. */
#include "standin.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#define MEMORY_NAME "standin-nic"

enum { LAST_HOST = 254 };

struct nic *own_nic;
static struct nic *_Atomic known_nics[UINT8_MAX + 1];
static int fabric_file;

static struct flock lock_of(uint8_t host) {
    return (struct flock){.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = host, .l_len = 1};
}

/* Pages that are never touched cost nothing. */
static struct nic *map_nic(int file) {
    void *nic = mmap(NULL, sizeof(struct nic), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    return nic == MAP_FAILED ? NULL : nic;
}

static uint8_t claim_host_number(void) {
    const char *path = getenv("STANDIN_FABRIC");
    fabric_file = open(path ? path : "", O_RDWR | O_CLOEXEC);
    if (fabric_file < 0) give_up("open the file that STANDIN_FABRIC names");
    for (int host = 1; host <= LAST_HOST; host++) {
        struct flock claim = lock_of(host);
        if (fcntl(fabric_file, F_SETLK, &claim) == 0) return host;
    }
    give_up("have more than 254 processes on the fabric");
}

static void create_nic(void) {
    /* Under Yama, only ancestors could otherwise reach this process's memory. */
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0);
    /* It stays open, since that is how peers find it. */
    int file = memfd_create(MEMORY_NAME, MFD_CLOEXEC);
    struct nic *nic = file < 0 || ftruncate(file, sizeof *nic) ? NULL : map_nic(file);
    if (!nic) give_up("make the NIC's memory");

    /* Tests kill processes at any moment, and the survivors must not wait for a dead one's lock. */
    pthread_mutexattr_t shared;
    pthread_mutexattr_init(&shared);
    pthread_mutexattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&shared, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&nic->lock, &shared);
    pthread_mutex_init(&nic->engines.lock, &shared);

    nic->process = getpid();
    nic->host = claim_host_number();
    known_nics[nic->host] = nic;
    own_nic = nic;
}

void join_fabric(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_nic);
}

/* The other process that is this host, or 0. */
static pid_t process_of(uint8_t host) {
    struct flock holder = lock_of(host);
    return fcntl(fabric_file, F_GETLK, &holder) == 0 && holder.l_type != F_UNLCK ? holder.l_pid : 0;
}

static struct nic *open_nic_of(pid_t process) {
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/fd", process);
    DIR *files = opendir(path);
    if (!files) return NULL;
    struct nic *nic = NULL;
    for (struct dirent *entry; !nic && (entry = readdir(files));) {
        char target[64] = "";
        if (readlinkat(dirfd(files), entry->d_name, target, sizeof target - 1) < 0) continue;
        if (!strstr(target, "memfd:" MEMORY_NAME)) continue;
        int file = openat(dirfd(files), entry->d_name, O_RDWR | O_CLOEXEC);
        if (file < 0) continue;
        nic = map_nic(file);
        close(file);
    }
    closedir(files);
    return nic;
}

static pid_t parent_of(pid_t process) {
    char path[32], line[256];
    snprintf(path, sizeof path, "/proc/%d/status", process);
    FILE *status = fopen(path, "r");
    pid_t parent = 0;
    while (status && fgets(line, sizeof line, status) && sscanf(line, "PPid: %d", &parent) != 1) {}
    if (status) fclose(status);
    return parent;
}

/* A command that an agent starts is on that agent's host. */
struct nic *nic_of_ancestor(void) {
    struct nic *nic = own_nic;
    for (pid_t process = getppid(); !nic && process > 0; process = parent_of(process)) nic = open_nic_of(process);
    return nic;
}

/* Two threads may both map a peer, which does no harm. */
struct nic *nic_of(uint8_t host) {
    if (!known_nics[host] && host != 0) known_nics[host] = open_nic_of(process_of(host));
    return known_nics[host];
}

/* A host number passes to a new process when the old one has ended. Its NIC stays mapped for the QPs that name it. */
void forget_dead_nics(void) {
    for (int host = 1; host <= LAST_HOST; host++) {
        const struct nic *nic = known_nics[host];
        if (nic && nic != own_nic && nic->process != process_of(host)) known_nics[host] = NULL;
    }
}

void lock_shared(pthread_mutex_t *lock) {
    if (pthread_mutex_lock(lock) == EOWNERDEAD) pthread_mutex_consistent(lock);
}

void unlock_shared(pthread_mutex_t *lock) {
    pthread_mutex_unlock(lock);
}
