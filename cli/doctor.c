/* defprof doctor */
#include "base/scope.h"
#include "cli/commands.h"
#include "cli/finalizing.h"
#include "finalizer/diagnosis.h"
#include "report/fit.h"
#include "report/sink.h"

static struct error *print_findings(struct buffer *findings, struct sink *sink)
{
    for (struct cursor cursor = cursor_over(buffer_bytes(findings)); cursor.left;) {
        const char *label = cursor_text(&cursor);
        fit_labelled(&sink->pending, terminal_width(sink->descriptor), label, cursor_text(&cursor));
    }
    findings->size = 0;
    return buffer_status(findings) ?: sink_flush(sink);
}

static struct error *examine(const char *path, const struct finalize_options *options, bool is_last,
                             struct sink *sink)
{
    SCOPED(binary_deinit) struct binary binary = {0};
    SCOPED(buffer_deinit) struct buffer findings = {0};
    TRY(path ? binary_init(&binary, path, options)
             : search_init(&binary.search, &options->search, NULL));
    if (path) {
        TRY(diagnose_binary(&binary, &findings));
        TRY(print_findings(&findings, sink));
        buffer_byte(&sink->pending, '\n');
    }
    if (is_last)
        diagnose_surroundings(&binary.search, &findings);
    return print_findings(&findings, sink);
}

struct error *command_doctor(char *const *arguments, int *status __attribute__((unused)))
{
    SCOPED(finalizing_deinit) struct finalizing finalizing;
    finalizing_init(&finalizing);
    SCOPED(command_line_deinit) struct command_line line = {0};
    const struct option options[] = {
        {"exe", "e", "FILE", "the same as naming FILE", .list = &line.operands},
        {0},
    };
    line = (struct command_line){
        "defprof doctor",
        "[options] [FILE...]",
        "Shows what debug information each binary has, where it was found, and whether it reads.",
        (const struct option *const[]){options, finalizing.search_table, NULL},
    };
    TRY(command_line_parse(&line, arguments));
    if (line.answered)
        return NULL;
    TRY(finalizing_check(&finalizing));
    /* The point is to read the files as they are now. */
    finalizing.options.no_cache = true;
    SCOPED(sink_deinit) struct sink sink = {0};
    TRY(sink_init(&sink, NULL));
    vector_each (path, &line.operands)
        TRY(examine(*path, &finalizing.options, path == vector_last(&line.operands), &sink));
    if (line.operands.count)
        return NULL;
    TRY(examine(NULL, &finalizing.options, true, &sink));
    message_note("name a binary to see its debug information: defprof doctor ./app");
    return NULL;
}
