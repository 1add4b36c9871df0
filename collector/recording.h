/*
 * One raw file in the making: its header, a flush within every second, and its end. Batches are
 * processed on a thread of its own, so that the thread which drains the sampler never blocks.
 */
#pragma once

#include "collector/channel.h"
#include "collector/output.h"
#include "collector/settings.h"
#include "collector/tracker.h"
#include "store/result.h"

/* What the sampler turned out to be able to do. */
struct sampler_facts {
    const char *name;
    uint64_t stack_size;
    bool sees_kernel;
};

/* A zeroed one needs no cleanup. It may not move once it has begun. */
struct recording {
    struct tracker tracker;
    struct output output;
    struct worker worker;
    /* The bytes in batches that the thread has not handed back. */
    size_t backlog;

    /* These belong to the thread until recording_finish. */
    uint64_t flushed_at, accounted_at, forgot_at;
    struct cpu_time used;
    struct error *error;
    atomic_bool failed;
};

/* Takes the result's descriptor. The run starts now. */
MUST_CHECK struct error *recording_init(struct recording *recording,
                                        const struct settings *settings,
                                        struct sampler_facts sampler, struct new_result *result);
/* An empty batch to fill and submit, and how many bytes it may take. NULL when out of memory. */
struct batch *recording_next_batch(struct recording *recording, size_t *room);
void recording_submit(struct recording *recording, struct batch *batch);
/* `stop` is when sampling ended. Completes the tracker's coverage, also on failure. */
MUST_CHECK struct error *recording_finish(struct recording *recording, const struct target_end *end,
                                          uint64_t stop);
void recording_deinit(struct recording *recording);
