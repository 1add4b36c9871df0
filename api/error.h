/* The library's errors are the project's own, under an opaque name. */
#pragma once

#include "base/error.h"
#include "include/defprof/result.h"

static inline struct defprof_error *error_export(struct error *error)
{
    return (struct defprof_error *)error;
}

/* Gives DEFPROF_ERROR_NEEDS_FINALIZING. Consumes the reason, which is as from store_open(). */
ERROR_CONSTRUCTOR struct error *error_needs_finalizing(const char *path, struct error *reason);
