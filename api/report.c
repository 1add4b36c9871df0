/* Running a report as cli/reading.c does, with a table in place of the output. */
#include <errno.h>
#include <locale.h>
#include <math.h>

#include "api/error.h"
#include "api/result.h"
#include "api/table.h"
#include "base/message.h"
#include "base/options.h"
#include "base/scope.h"
#include "report/kinds.h"

/* Of the options in the first release. */
#define SMALLEST_OPTIONS (offsetof(struct defprof_report_options, min_percent) + sizeof(double))
#define LARGEST_OPTIONS (4 * KIB)

static const char *const inline_mode_names[] = {"on", "off", NULL};
static const char *const metric_names[] = {"samples", "waits", NULL};

static void selection_options_deinit(struct selection_options *options)
{
    vector_deinit(&options->filters);
}

/* The caller may have been built with an older or a newer header. */
static struct error *copy_options(const struct defprof_report_options *given,
                                  struct defprof_report_options *options)
{
    if (!given)
        return NULL;
    if (given->size < SMALLEST_OPTIONS || given->size > LARGEST_OPTIONS)
        return error_usage(
            "the options' size is %zu; set it to sizeof(struct defprof_report_options)",
            given->size);
    for (size_t offset = sizeof(*options); offset < given->size; offset++)
        if (((const char *)given)[offset])
            return error_usage("an option is set that libdefprof " DEFPROF_VERSION
                               " does not have; use a newer library");
    memcpy(options, given, MIN(given->size, sizeof(*options)));
    return NULL;
}

static struct error *read_selection(const struct defprof_report_options *options,
                                    struct selection_options *selection)
{
    selection->group_by = options->group_by;
    selection->time_filter = options->time_filter;
    for (const char *const *filter = options->filters; filter && *filter; filter++)
        TRY(vector_push(&selection->filters, *filter));
    if (options->inline_mode)
        TRY(choice_parse("inline-mode", options->inline_mode, inline_mode_names,
                         &selection->inline_mode));
    return options->metric
               ? choice_parse("metric", options->metric, metric_names, &selection->metric)
               : NULL;
}

static struct error *check_results(struct defprof_result *const *results, size_t count)
{
    if (!results || count == 0)
        return error_usage("a report needs a result");
    for (size_t index = 0; index < count; index++)
        if (!results[index])
            return error_usage("result %zu is NULL", index);
    return count > 1 ? error_usage("a report takes one result") : NULL;
}

static struct error *fill_table(const struct report_kind *kind,
                                struct defprof_result *const *results,
                                const struct defprof_report_options *options,
                                struct defprof_table *table)
{
    SCOPED(selection_options_deinit) struct selection_options chosen = {0};
    SCOPED(selection_deinit) struct selection selection = {0};
    SCOPED(sink_deinit) struct sink nowhere = {.descriptor = -1, .name = "no output"};
    if (!isfinite(options->min_percent) || options->min_percent < 0)
        return error_usage("min_percent needs a number that is not negative");
    TRY(read_selection(options, &chosen));
    TRY(selection_init(&selection, &chosen));
    const struct report_request request = {
        .profile = &results[0]->profile,
        .result_path = results[0]->directory.path,
        .selection = &selection,
        .format = FORMAT_JSON,
        .sort = options->sort,
        .limit = options->limit ? MIN(options->limit, UINT32_MAX) : UINT64_MAX,
        .min_percent = options->min_percent > 0 ? options->min_percent : -1,
        .receiver = {table_copy_rows, table},
    };
    vector_each (warning, &request.profile->warnings)
        table_copy_warning(table, profile_text(request.profile, *warning));
    struct error *error = kind->write(&request, &nowhere);
    if (error && error->number == EBADMSG) {
        error_discard(error);
        return error_needs_finalizing(
            request.result_path,
            error_new("its store is damaged (a block of samples fails its checksum)"));
    }
    return error ?: table->lost_warning ? &error_no_memory : NULL;
}

/* For this thread only, messages go into the table, and a half is "0.5" whatever the host writes.
 */
static struct error *fill_table_apart(const struct report_kind *kind,
                                      struct defprof_result *const *results,
                                      const struct defprof_report_options *options,
                                      struct defprof_table *table)
{
    locale_t ours = newlocale(LC_ALL_MASK, "C", NULL);
    if (!ours)
        return &error_no_memory;
    const struct message_listener listener = {table_copy_warning, table};
    locale_t hosts = uselocale(ours);
    message_divert(&listener);
    struct error *error = fill_table(kind, results, options, table);
    message_divert(NULL);
    uselocale(hosts);
    freelocale(ours);
    return error;
}

struct defprof_error *defprof_report(const char *kind, struct defprof_result *const *results,
                                     size_t result_count,
                                     const struct defprof_report_options *options,
                                     struct defprof_table **table)
{
    if (!table)
        return error_export(error_usage("defprof_report() needs a place for the table"));
    const struct report_kind *found;
    struct defprof_report_options known = {0};
    *table = calloc(1, sizeof(**table));
    if (!*table)
        return error_export(&error_no_memory);
    struct error *error = report_kind_find(kind ?: "", &found) ?: check_results(results, result_count) ?: copy_options(options, &known) ?: fill_table_apart(found, results, &known, *table);
    if (error)
        defprof_table_free(TAKE(*table));
    return error_export(error);
}
