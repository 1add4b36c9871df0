#include "cli/reading.h"

#include <errno.h>

#include "base/message.h"
#include "base/scope.h"

static const char *const inline_modes[] = {"on", "off", NULL};
static const char *const metrics[] = {"samples", "waits", NULL};

void reading_init(struct reading *reading)
{
    struct selection_options *selection = &reading->selection;
    *reading = (struct reading){
        .request = {.delimiter = ",", .limit = UINT64_MAX, .min_percent = -1},
        .table =
            {
                {"output", "o", "FILE", "write to FILE, not to standard output",
                 .text = &reading->output},
                {"group-by", NULL, "KEY,...",
                 "any of function, module, source-file, source-line, process, thread, rank, host, cpu, mpi-call, and for waits, call",
                 .text = &selection->group_by},
                {"filter", NULL, "KEY=VALUE",
                 "keep only such samples; also KEY!=VALUE and KEY~REGEX, and lists such as rank=0-3,100; may be repeated",
                 .list = &selection->filters},
                {"time-filter", NULL, "FROM:TO",
                 "keep the samples between these seconds of the run",
                 .text = &selection->time_filter},
                {"inline-mode",
                 .help = "show inlined functions as frames of their own (default on)",
                 .choice = &selection->inline_mode, .choices = inline_modes},
                {"metric",
                 .help = "what to add up: the samples (the default), or the waits of -off-cpu",
                 .choice = &selection->metric, .choices = metrics},
                {"min-percent", NULL, "P", "leave out rows or branches with less of the time",
                 .real = &reading->request.min_percent},
            },
    };
    finalizing_init(&reading->finalizing);
}

void reading_deinit(struct reading *reading)
{
    finalizing_deinit(&reading->finalizing);
    vector_deinit(&reading->selection.filters);
}

static struct error *write_once(struct reading *reading, report_writer *write, struct sink *sink)
{
    SCOPED(selection_deinit) struct selection selection = {0};
    struct report_request request = reading->request;
    TRY(selection_init(&selection, &reading->selection));
    request.profile = &reading->finalizing.profile;
    request.result_path = reading->finalizing.result.path;
    request.selection = &selection;
    return write(&request, sink);
}

struct error *reading_run(struct reading *reading, report_writer *write, unsigned traits,
                          int *status)
{
    struct finalizing *finalizing = &reading->finalizing;
    /* Mistakes on the command line come up before any long work. */
    SCOPED(selection_deinit) struct selection trial = {0};
    SCOPED(sink_deinit) struct sink sink = {0};
    TRY(selection_init(&trial, &reading->selection));
    TRY(sink_init(&sink, reading->output));
    TRY(finalizing_load(finalizing));
    if (!finalizing->is_fresh && !(traits & KIND_SHOWS_WARNINGS))
        vector_each (warning, &finalizing->profile.warnings)
            message_warning("%s", profile_text(&finalizing->profile, *warning));

    /* Samples are checked as a query reads them, which is before anything is written. */
    struct error *error = write_once(reading, write, &sink);
    if (error && error->number == EBADMSG && !finalizing->is_fresh) {
        error_discard(error);
        error = finalizing_rebuild(finalizing,
                                   "its store is damaged (a block of samples fails its checksum)")
                    ?: write_once(reading, write, &sink);
    }
    TRY(error ?: sink_finish(&sink));
    return finalizing_enforce_strict(finalizing, status);
}
