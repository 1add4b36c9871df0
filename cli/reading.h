/* What `report` and `export` have in common: selecting from a result, and writing somewhere. */
#pragma once

#include "cli/finalizing.h"
#include "report/kinds.h"

/* It may not move once it is set up. */
struct reading {
    struct finalizing finalizing;
    struct selection_options selection;
    struct report_request request;
    const char *output;
    struct option table[8];
};

void reading_init(struct reading *reading);
void reading_deinit(struct reading *reading);
/* `traits` are as in struct report_kind. */
MUST_CHECK struct error *reading_run(struct reading *reading, report_writer *write, unsigned traits,
                                     int *status);
