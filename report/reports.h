/* The kinds of report and export. Each is in a file of its own. */
#pragma once

#include "report/selection.h"

/* Cells last only for the call. A table that comes in pieces gives a call each, and at least one.
 */
struct table_receiver {
    struct error *(*receive)(void *context, const struct table *table);
    void *context;
};

struct report_request {
    const struct profile *profile;
    const char *result_path;
    /* A report adds its default keys if there are none. */
    struct selection *selection;
    enum table_format format;
    const char *delimiter;
    /* NULL, UINT64_MAX and a negative number leave these to the report. */
    const char *sort;
    uint64_t limit;
    double min_percent;
    /* If set, along with FORMAT_JSON, it gets the table, and nothing may go to the sink. */
    struct table_receiver receiver;
};

typedef struct error *report_writer(const struct report_request *request, struct sink *sink);

MUST_CHECK report_writer write_summary, write_hotspots, write_top_down, write_modules, write_waits,
    write_imbalance;

/* The most rows to show, or 0 for all. `text_limit` applies to text if the user gave none. */
size_t report_limit(const struct report_request *request, size_t text_limit);
/* Sorts, limits and writes a report's table as requested. */
MUST_CHECK struct error *report_finish(const struct report_request *request, struct table *table,
                                       size_t text_limit, struct sink *sink);
/* For a report of whole-run figures, which can be filtered by one key at most; KEY_COUNT for none.
 */
MUST_CHECK struct error *report_refuse_selection(const struct report_request *request,
                                                 const char *kind, enum key allowed);
/* Says why, if samples exist but the selection has none. */
void report_explain_empty(const struct report_request *request, uint64_t selected_samples);
