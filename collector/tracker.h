/*
 * Follows the target through a sampler's observations: keeps its processes and address spaces up to
 * date, and has stacks.h record each sample and wait. It may block on files.
 */
#pragma once

#include "collector/checksummer.h"
#include "collector/module_table.h"
#include "collector/process_table.h"
#include "collector/unwind/unwinder.h"
#include "store/coverage.h"

struct tracker {
    /* The start of the run, on the monotonic clock. */
    uint64_t start;
    bool wants_checksums;
    struct raw_writer writer;
    struct module_table modules;
    struct process_table processes;
    struct checksummer checksummer;
    struct unwinder unwinder;
    /* Only the members that come from samples. */
    struct coverage coverage;
    /* Of the main thread that last had a complete stack. */
    struct stack_top top;
    /* Mappings were last read from /proc at this time, which made up for every earlier gap. */
    uint64_t reread_at;
    /* Since the last mark. */
    bool is_paused;
    uint64_t marked_at;
};

/* The tracker must be zeroed, and may not move afterwards. */
MUST_CHECK struct error *tracker_init(struct tracker *tracker, uint64_t start, bool wants_checksums,
                                      uint64_t process_flags);
MUST_CHECK struct error *tracker_observe(struct tracker *tracker, const struct batch *batch);
/* Up to a time in the run. */
uint64_t tracker_paused_time(const struct tracker *tracker, uint64_t time);
/* Drops every cache of stacks; see raw_writer_forget. */
void tracker_forget(struct tracker *tracker);
void tracker_deinit(struct tracker *tracker);
