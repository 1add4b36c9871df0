/*
 * Samples a process and all its descendants with perf events: one inherited event and one ring for
 * each CPU. It needs no privilege at kernel.perf_event_paranoid 2. A zeroed sampler is closed.
 */
#pragma once

#include <sys/types.h>

#include "collector/perf_ring.h"

#define PERF_LARGEST_STACK 65528

struct perf_sampler {
    VECTOR(struct perf_ring) rings;
    uint64_t period, stack_size;
    bool sees_kernel;
};

/* Sampling starts when the process next calls exec. A `stack_size` of 0 picks the best that fits.
 */
MUST_CHECK struct error *perf_sampler_init(struct perf_sampler *sampler, pid_t pid, uint64_t period,
                                           uint64_t stack_size);
/* Adds all that happened until now to a batch, whose data stays within about `room` bytes. */
MUST_CHECK struct error *perf_sampler_drain(struct perf_sampler *sampler, size_t room,
                                            struct batch *batch);
void perf_sampler_deinit(struct perf_sampler *sampler);
