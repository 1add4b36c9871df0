/* The time of the hottest functions on each rank. */
#pragma once

#include "report/view/function_rows.h"

/* Adds the member "ranks", if the selection has several. */
MUST_CHECK struct error *rank_figures_gather(const struct dataset *dataset,
                                             const struct function_rows *rows);
