/*
 * The process that does the collecting. It is the target's sibling, not its parent, so that nothing
 * that happens to it can change how the target runs or ends.
 */
#pragma once

#include <sys/types.h>

#include "collector/settings.h"
#include "store/result.h"

/* Every signal must be blocked. Reports its own errors, and returns whether the result is whole. */
bool recorder_run(const struct settings *settings, struct new_result *result, pid_t target,
                  int channel);
