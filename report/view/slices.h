/* A dataset over time: what each lane did in each bin, and the call paths of each slice of time. */
#pragma once

#include "report/view/call_paths.h"
#include "report/view/lanes.h"

/* Adds the members "activity" and "cells" to `timeline`. */
MUST_CHECK struct error *slices_gather(const struct dataset *dataset, struct call_paths *paths,
                                       const struct lanes *lanes, json_t *timeline);
