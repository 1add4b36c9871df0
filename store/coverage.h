/* How much of a run the samples account for, and what to tell the user when it is little. */
#pragma once

#include "base/buffer.h"

struct coverage {
    uint64_t samples, lost_samples, truncated_samples;
    /* Taken, but in parts of raw files that could not be read. */
    uint64_t damaged_samples;
    /* The nominal CPU time between samples. */
    uint64_t period;
    uint64_t sampled, elapsed, user, system;
    /* The part of `system` in processes whose samples cannot see it. */
    uint64_t hidden_system;
};

static inline uint64_t coverage_unsampled(const struct coverage *coverage)
{
    uint64_t used = coverage->user + coverage->system;
    return used > coverage->sampled ? used - coverage->sampled : 0;
}

/* Appends the warnings that apply, each followed by a NUL. */
void coverage_explain(const struct coverage *coverage, struct buffer *warnings);
