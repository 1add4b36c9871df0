/* The events that can be counted or sampled, by perf's names, and why the kernel may refuse them.
 */
#pragma once

#include <linux/perf_event.h>
#include <stdint.h>

#include "base/error.h"

#define PERF_PARANOID_SETTING "/proc/sys/kernel/perf_event_paranoid"
/* PERF_FORMAT_LOST of Linux 6.0, which the headers at hand may predate. */
#define PERF_READS_LOSSES (1U << 4)

struct perf_event {
    const char *name;
    uint64_t type, config;
    /* It only ever happens in the kernel, so a user who may not look there would count 0. */
    bool is_in_kernel;
};

extern const struct perf_event perf_cpu_clock, perf_context_switches;

/* Also takes a processor's own code, as "r1a8". The event may borrow the name. */
MUST_CHECK struct error *perf_event_find(const char *name, struct perf_event *event);

static inline bool perf_event_is_time(const struct perf_event *event)
{
    return event->type == PERF_TYPE_SOFTWARE && event->config <= PERF_COUNT_SW_TASK_CLOCK;
}

/*
 * Completes the attributes, and does without a count of losses and build-ids on kernels that lack
 * them. Returns a descriptor, or -1 and sets errno. A `tid` of 0 is this thread.
 */
int perf_event_open(const struct perf_event *event, struct perf_event_attr attributes, uint32_t tid,
                    int cpu);
/* The real reason behind an errno value. */
ERROR_CONSTRUCTOR struct error *perf_event_explain(const struct perf_event *event, int cause);
