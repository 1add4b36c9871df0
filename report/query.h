/*
 * The one query engine. It turns the selected samples into a tree of labels, where a label is the
 * values of the group-by keys. Every report and export is a walk over that tree.
 */
#pragma once

#include "report/selection.h"

/* Indexed by key. Those that are not grouped by are 0. */
struct label {
    uint32_t values[KEY_COUNT];
};

struct query_node {
    /* A lower index, or NO_INDEX for an outermost frame. */
    uint32_t parent;
    uint32_t label;
    struct amount self, total;
};

/* Set the first two members, and zero the rest. */
struct query {
    const struct profile *profile;
    struct selection *selection;

    VECTOR(struct label) labels;
    VECTOR(struct query_node) nodes;
    /* Of all selected samples. */
    struct amount total;
};

/*
 * Without the key `function`, neighbouring frames with the same label become one. The error's
 * number is EBADMSG if the store turns out to be damaged.
 */
MUST_CHECK struct error *query_run(struct query *query);
void query_deinit(struct query *query);

/* Its weights are counts of the sampled event, rather than times. */
static inline bool query_counts_events(const struct query *query)
{
    return query->selection->metric == METRIC_SAMPLED && query->profile->totals.event;
}
