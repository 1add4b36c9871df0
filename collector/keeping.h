/* Copies a module's file into the result, for binaries that will be gone by the time it is
 * finalized. */
#pragma once

#include <sys/stat.h>

#include "base/buffer.h"

/* `key` is the module's identity_key. Fails if the file is no longer as `status` describes it. */
MUST_CHECK struct error *keep_binary(const char *result_path, struct bytes key, const char *name,
                                     int descriptor, const struct stat *status);
