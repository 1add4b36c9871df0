/* How much of a run the samples account for, and what to tell the user when it is little. */
#pragma once

#include "base/buffer.h"
#include "base/numbers.h"

enum {
    /* Samples count an event that is not time, so `sampled` and `period` are not times either. */
    COVERAGE_COUNTS_EVENTS = 1,
    COVERAGE_HAS_WAITS = 2,
    /* Some of the samples are from that sampler. */
    COVERAGE_PERF = 4,
    COVERAGE_TIMER = 8,
};

/* The traits that a sampler's name stands for. */
uint64_t coverage_traits_of(const char *sampler);

struct coverage {
    uint64_t traits;
    uint64_t samples, lost_samples, truncated_samples;
    /* Taken, but in parts of raw files that could not be read. */
    uint64_t damaged_samples;
    /* The nominal CPU time between samples. */
    uint64_t period;
    uint64_t sampled, elapsed, user, system;
    /* The part of `system` in processes whose samples cannot see it. */
    uint64_t hidden_system;
    /* The time that collection was paused, and the CPU time that was used meanwhile. */
    uint64_t paused, skipped;
    /* The time that threads were blocked, and the part of it that has no stack. */
    uint64_t waited, waited_unplaced;
};

/* The CPU time that the samples stand for. */
static inline uint64_t coverage_cpu_time(const struct coverage *coverage)
{
    return coverage->traits & COVERAGE_COUNTS_EVENTS ? 0 : coverage->sampled;
}

static inline uint64_t coverage_unsampled(const struct coverage *coverage)
{
    return subtract_or_zero(coverage->user + coverage->system, coverage_cpu_time(coverage));
}

/* Appends the warnings that apply, each followed by a NUL. */
void coverage_explain(const struct coverage *coverage, struct buffer *warnings);
