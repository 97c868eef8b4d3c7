/* The C library's functions through which libibverbs reaches the kernel.
 *
 * The device node is a sparse memfd, whose pages serve as doorbell registers. It knows no ioctl, so libibverbs sends
 * each command with write(). The sysfs tree is a folder that scripts/with-standin makes, but for the files that differ
 * from host to host. */
#undef _FORTIFY_SOURCE
#include "standin.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <linux/netlink.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

/* No kernel gives a device this name, so a real one is never opened by mistake. */
#define DEVICE_NODE "/dev/infiniband/uverbs-standin"
#define DEVICE_FOLDER "/class/infiniband/standin0/"

enum { NODE_MAJOR = 231, NODE_MINOR = 192, MOST_FILES = 1 << 20 };
/* The provider encodes a command in the offset that it maps. */
static const off_t NODE_BYTES = (off_t)1 << 40;

static atomic_bool device_files[MOST_FILES];

static bool is_device(int file) {
    return file >= 0 && file < MOST_FILES && device_files[file];
}

static int open_device(void) {
    join_fabric();
    int file = memfd_create("standin-device", MFD_CLOEXEC);
    if (file < 0) return -1;
    if (file >= MOST_FILES || ftruncate(file, NODE_BYTES)) give_up("make the device node");
    device_files[file] = true;
    return file;
}

static int open_text(const char *text) {
    int file = memfd_create("standin-sysfs", MFD_CLOEXEC);
    if (file >= 0 && pwrite(file, text, strlen(text), 0) < 0) give_up("make a sysfs file");
    return file;
}

static int open_file(int folder, const char *path, int flags, va_list rest) {
    bool creates = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE;
    mode_t mode = creates ? va_arg(rest, mode_t) : 0;
    if (strcmp(path, DEVICE_NODE) == 0) return open_device();
    const char *device = strstr(path, DEVICE_FOLDER);
    char text[64];
    if (device && read_device_file(device + strlen(DEVICE_FOLDER), text, sizeof text)) return open_text(text);
    return REAL(openat)(folder, path, flags, mode);
}

int openat(int folder, const char *path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    int file = open_file(folder, path, flags, rest);
    va_end(rest);
    return file;
}

int open(const char *path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    int file = open_file(AT_FDCWD, path, flags, rest);
    va_end(rest);
    return file;
}

int open64(const char *path, int flags, ...) __attribute__((alias("open")));

int close(int file) {
    if (is_device(file)) {
        device_files[file] = false;
        close_context(file);
    }
    return REAL(close)(file);
}

ssize_t write(int file, const void *bytes, size_t count) {
    if (!is_device(file)) return REAL(write)(file, bytes, count);
    int error = run_command(file, bytes);
    if (!error) return count;
    errno = error;
    return -1;
}

/* A library that was built against glibc 2.32 or older calls these two in the place of stat and fstat. */
int __xstat(int version, const char *path, struct stat *out);
int __fxstat(int version, int file, struct stat *out);

int __xstat(int version, const char *path, struct stat *out) {
    (void)version;
    return fstatat(AT_FDCWD, strcmp(path, DEVICE_NODE) == 0 ? "/dev/null" : path, out, 0);
}

int __fxstat(int version, int file, struct stat *out) {
    (void)version;
    int status = syscall(SYS_fstat, file, out);
    if (is_device(file)) {
        out->st_mode = S_IFCHR | 0666;
        out->st_rdev = makedev(NODE_MAJOR, NODE_MINOR);
    }
    return status;
}

#if __GLIBC_PREREQ(2, 33)
int stat(const char *path, struct stat *out) {
    return __xstat(0, path, out);
}

int fstat(int file, struct stat *out) {
    return __fxstat(0, file, out);
}
#endif

/* Where the kernel has RDMA, libibverbs would list its devices by netlink and never look at the sysfs tree. */
int socket(int family, int type, int protocol) {
    if (family != AF_NETLINK || protocol != NETLINK_RDMA) return REAL(socket)(family, type, protocol);
    errno = EPROTONOSUPPORT;
    return -1;
}
