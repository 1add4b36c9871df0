/* defprof report */
#include "base/scope.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/reading.h"

static const char *const kinds[] = {"summary", "hotspots",  "top-down", "modules",
                                    "waits",   "imbalance", NULL};
static report_writer *const writers[] = {write_summary, write_hotspots, write_top_down,
                                         write_modules, write_waits,    write_imbalance};

static struct error *parse_delimiter(const char **delimiter)
{
    static const char *const spellings[][2] = {
        {"tab", "\t"}, {"\\t", "\t"}, {"comma", ","}, {"semicolon", ";"}, {"colon", ":"}};
    for (size_t index = 0; index < COUNT_OF(spellings); index++)
        if (text_equal(*delimiter, spellings[index][0]))
            *delimiter = spellings[index][1];
    return strpbrk(*delimiter, "\"\r\n")
               ? error_usage("-csv-delimiter cannot be a quote or a line end")
               : NULL;
}

struct error *command_report(char *const *arguments, int *status)
{
    SCOPED(reading_deinit) struct reading reading;
    reading_init(&reading);
    struct report_request *request = &reading.request;
    unsigned format = FORMAT_TEXT, kind;
    const struct option options[] = {
        {"format", .help = "text fits the terminal; the others have every row and column",
         .choice = &format, .choices = (const char *const[]){"text", "csv", "json", NULL}},
        {"csv-delimiter", NULL, "X", "a character, or tab, comma, semicolon or colon",
         .text = &request->delimiter},
        {"limit", NULL, "N", "at most N rows; 0 for all", .number = &request->limit,
         .maximum = UINT32_MAX},
        {"sort", NULL, "COLUMN", "a column as CSV names it, such as total_seconds",
         .text = &request->sort},
        {0},
    };
    SCOPED(command_line_deinit)
    struct command_line line = {
        "defprof report",
        "KIND [-r DIR] [options]",
        "Prints a report, after finalizing if that is needed. The kinds:\n"
        "  summary    the run, how much of it was sampled, and all warnings\n"
        "  hotspots   time by function, or by the keys of -group-by\n"
        "  top-down   the call tree\n"
        "  modules    each binary's identity, and the file that it was named from\n"
        "  waits      where threads were blocked, for a result collected with -off-cpu\n"
        "  imbalance  the slow ranks, and how each function's time is spread over ranks",
        (const struct option *const[]){reading.finalizing.result_table, options, reading.table,
                                       reading.finalizing.search_table, NULL},
    };
    TRY(command_line_parse(&line, arguments));
    if (line.answered)
        return NULL;
    if (line.operands.count == 0)
        return error_usage(
            "which report? Give summary, hotspots, top-down, modules, waits or imbalance");
    TRY(choice_parse("report", line.operands.items[0], kinds, &kind));
    if (line.operands.count > 1)
        return error_usage("unexpected '%s'; name the result with -r", line.operands.items[1]);
    TRY(parse_delimiter(&request->delimiter));
    request->format = (enum table_format)format;
    return reading_run(&reading, writers[kind], writers[kind] == write_summary, status);
}
