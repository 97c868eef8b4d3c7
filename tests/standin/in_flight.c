/* The requests that a NIC has been given and has not completed, as a heap with the earliest first. */
#include "standin.h"

static struct pending {
    uint64_t due_ns;
    uint32_t qp;
} *heap;
static uint64_t room;
static struct in_flight counts;
static uint32_t requests_of[MAX_QPS];

static void remove_earliest(void) {
    counts.qps -= --requests_of[heap[0].qp] == 0;
    struct pending last = heap[--counts.requests];
    uint64_t hole = 0;
    for (uint64_t child = 1; child < counts.requests; hole = child, child = 2 * hole + 1) {
        child += child + 1 < counts.requests && heap[child + 1].due_ns < heap[child].due_ns;
        if (heap[child].due_ns >= last.due_ns) break;
        heap[hole] = heap[child];
    }
    heap[hole] = last;
}

struct in_flight in_flight_at(uint64_t now) {
    while (counts.requests > 0 && heap[0].due_ns <= now) remove_earliest();
    return counts;
}

void add_in_flight(uint32_t qp, uint64_t due_ns) {
    if (counts.requests == room) {
        room = 2 * room + 64;
        heap = reallocarray(heap, room, sizeof *heap);
        if (!heap) give_up("allocate memory");
    }
    counts.qps += requests_of[qp]++ == 0;
    uint64_t hole = counts.requests++;
    for (; hole > 0 && heap[(hole - 1) / 2].due_ns > due_ns; hole = (hole - 1) / 2) heap[hole] = heap[(hole - 1) / 2];
    heap[hole] = (struct pending){due_ns, qp};
}
