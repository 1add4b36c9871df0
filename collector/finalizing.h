/* -finalization-mode full. The finalizer is another program, so the collector needs none of its
 * libraries. */
#pragma once

#include "collector/settings.h"

/* Does nothing in the other modes. Every signal must be blocked. Reports its own errors. */
void finalize_if_asked(const struct settings *settings, const char *result_path);
