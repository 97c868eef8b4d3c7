/* Handles of the driver's objects. The last one returned is given out first, as a driver reuses QP numbers. */
#include "standin.h"

bool take_handle(struct handles *handles, uint32_t *handle) {
    if (handles->returned_count > 0) {
        *handle = handles->returned[--handles->returned_count];
        return true;
    }
    if (handles->issued == handles->most) return false;
    *handle = handles->issued++;
    return true;
}

void return_handle(struct handles *handles, uint32_t handle) {
    if (!handles->returned) handles->returned = allocate(handles->most, sizeof *handles->returned);
    handles->returned[handles->returned_count++] = handle;
}
