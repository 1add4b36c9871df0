/* One CPU's perf event and its ring buffer, and the decoding of the kernel's records. */
#pragma once

#include <linux/perf_event.h>

#include "collector/observation.h"

/* The decoder knows the layout that this gives. */
#define PERF_RING_SAMPLE_TYPE                                                                      \
    (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER)

/* A record's size is a 16-bit number. */
#define PERF_LARGEST_RECORD ((size_t)65536)

struct perf_ring {
    int descriptor;
    uint32_t cpu;
    /* The control page, which the data follows. NULL until it is mapped. */
    struct perf_event_mmap_page *page;
    const uint8_t *data;
    /* Of the data: a power of two. */
    size_t size;
};

struct drain_request {
    /* Later records stay in the ring. */
    uint64_t horizon;
    uint64_t sample_weight;
    /* Once the batch holds this much, samples are counted as lost instead of copied. */
    size_t room;
};

MUST_CHECK struct error *perf_ring_map(struct perf_ring *ring, size_t size);
/* Appends to the batch. It never blocks. */
MUST_CHECK struct error *perf_ring_drain(struct perf_ring *ring,
                                         const struct drain_request *request, struct batch *batch);
void perf_ring_deinit(struct perf_ring *ring);
