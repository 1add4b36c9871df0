/*
 * Publishing and opening a result's store without locks. Each generation's two files get names of
 * their own and never change; renaming `current` into place switches readers to them.
 */
#pragma once

#include "base/draft.h"
#include "store/profile.h"
#include "store/result.h"

/* `samples` is the profile's samples file, drafted in the result directory. */
MUST_CHECK struct error *store_publish(const struct result *result, const struct profile *profile,
                                       struct draft *samples);

/*
 * Loads the current store into a zeroed profile. An error means that the result has to be
 * finalized, and completes the sentence "finalizing, because ...".
 */
MUST_CHECK struct error *store_open(const struct result *result, struct profile *profile);
