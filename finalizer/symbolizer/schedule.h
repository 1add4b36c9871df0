/* Symbolizes many modules at once, within a number of workers and a share of the host's memory. */
#pragma once

#include "finalizer/symbolizer/symbolizer.h"

struct symbolize_job {
    struct symbol_source source;
    const struct identity *identity;
    /* Ascending link-time addresses. */
    number_vector addresses;
    /* Receives their names, and of the origin the detail and the problem. */
    struct symbols *symbols;
    /* Called as soon as that has happened. */
    struct error *(*on_finish)(void *context, struct symbolize_job *job);
    void *context;
};

MUST_CHECK struct error *symbolize_all(struct symbolize_job *jobs, size_t count,
                                       struct search *search, size_t workers, bool use_cache);
