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
};

MUST_CHECK struct error *symbolize_all(struct symbolize_job *jobs, size_t count,
                                       struct search *search, size_t workers, bool use_cache);
