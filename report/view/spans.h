/* What lasts, for the timeline: waits, I/O calls and regions. */
#pragma once

#include "report/view/lanes.h"

/* Adds the member "tracks", with an entry for each of those that the result has. */
MUST_CHECK struct error *spans_gather(const struct dataset *dataset, const struct lanes *lanes);
