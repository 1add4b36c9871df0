/* From raw files to a named profile, and its store. */
#pragma once

#include "finalizer/options.h"
#include "store/profile.h"
#include "store/result.h"

enum finalize_purpose {
    /* The user asked for it: tell of every module, and fail unless the store is published. */
    FINALIZE_FOR_ITSELF,
    /* A report needs it: tell only of problems, and do without a store that cannot be written. */
    FINALIZE_FOR_READING,
    /* A bundle needs to know what was sampled: say nothing, and leave the result as it is. */
    FINALIZE_FOR_PACKING,
};

/* Fills a zeroed profile. Prints its warnings. The process must have no other threads. */
MUST_CHECK struct error *finalize(struct result *result, const struct finalize_options *options,
                                  enum finalize_purpose purpose, struct profile *profile);
