/* The lines that end a collection: what was collected, what to know about it, and what to type. */
#pragma once

#include "collector/recording.h"

void closing_print(const struct recording *recording, const struct settings *settings,
                   const char *result_path);
