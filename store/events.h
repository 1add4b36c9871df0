/*
 * Events in columns, as raw files and the store's sample blocks hold them. Each column is a varint
 * id and a block of varints; readers skip columns they do not know, and a missing one reads as 0.
 */
#pragma once

#include "store/raw_format.h"

enum {
    /* The thread was in the kernel; the stack is the one from which it entered. */
    EVENT_IN_KERNEL = 1,
    /* A wait for which no stack could be had. */
    EVENT_UNPLACED = 2,
};

/* What the weights of events measure. The writer uses these as the ids of its streams. */
enum metric {
    /* CPU time, or the event that the user chose to sample on. */
    METRIC_SAMPLED,
    /* Time for which a thread was blocked, from the event's time on. */
    METRIC_WAITED,
    METRIC_COUNT,
};

struct event {
    uint64_t time, weight;
    uint32_t thread, node, cpu, flags;
};

typedef VECTOR(struct event) event_vector;

/* Appends one record. Times are cut to whole microseconds. */
void events_encode(struct buffer *out, uint64_t stream, uint64_t first, const event_vector *events);
/* Appends the record's events. */
MUST_CHECK struct error *events_decode(const struct raw_events *record, event_vector *events);
