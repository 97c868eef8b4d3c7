/* The stand-in locks no memory, so it hides the locked-memory limit, unless STANDIN_MEMLOCK asks for the real one. */
#include <stdlib.h>
#include <sys/resource.h>

int getrlimit64(__rlimit_resource_t resource, struct rlimit64 *limit) {
    if (resource != RLIMIT_MEMLOCK || getenv("STANDIN_MEMLOCK")) return prlimit64(0, resource, NULL, limit);
    limit->rlim_cur = limit->rlim_max = RLIM64_INFINITY;
    return 0;
}

int getrlimit(__rlimit_resource_t resource, struct rlimit *limit) {
    struct rlimit64 wide;
    if (getrlimit64(resource, &wide)) return -1;
    *limit = (struct rlimit){wide.rlim_cur, wide.rlim_max};
    return 0;
}
