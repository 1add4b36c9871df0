/* The time in each line of each function, and the text around those lines. */
#pragma once

#include "report/view/page.h"

/* Adds the member "source". */
MUST_CHECK struct error *source_lines_gather(const struct dataset *dataset, bool has_text);
