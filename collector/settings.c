#include "collector/settings.h"

#include "base/options.h"
#include "base/scope.h"
#include "collector/perf_sampler.h"
#include "store/result.h"

enum {
    DEFAULT_FREQUENCY = 200,
    HIGHEST_FREQUENCY = 20000,
    SMALLEST_STACK = 256
};

const char *const follow_names[] = {"root", "all", NULL};
const char *const finalization_mode_names[] = {"deferred", "full", "fast", "none", NULL};

struct error *settings_parse(struct settings *settings, char *const *arguments)
{
    *settings =
        (struct settings){.result_name = RESULT_DEFAULT_NAME, .frequency = DEFAULT_FREQUENCY};
    unsigned sampler;
    const struct option options[] = {
        {"result-dir", "r", "DIR",
         "the result to create; @@@ becomes the next free number (default " RESULT_DEFAULT_NAME ")",
         .text = &settings->result_name},
        {"frequency", NULL, "HZ", "samples per second of each thread's CPU time (default 200)",
         .number = &settings->frequency, .minimum = 1, .maximum = HIGHEST_FREQUENCY},
        {"sampler", .help = "how samples are taken; both mean perf events", .choice = &sampler,
         .choices = (const char *const[]){"auto", "perf", NULL}},
        {"stack-size", NULL, "BYTES",
         "how much of the stack each sample copies, up to the kernel's 65528 (default: nearly that, or "
         "less where locked memory is short)",
         .number = &settings->stack_size, .minimum = SMALLEST_STACK, .maximum = PERF_LARGEST_STACK},
        {"follow",
         .help = "end with the launched process (the default), or wait for all its descendants",
         .choice = &settings->follow, .choices = follow_names},
        {"finalization-mode",
         .help = "deferred (the default) records checksums and leaves naming for later; full and "
                 "fast finalize at once; none records no checksums",
         .choice = &settings->finalization_mode, .choices = finalization_mode_names},
        {"keep-binaries", .help = "copy the sampled modules into the result, in the background",
         .flag = &settings->keeps_binaries},
        {"search-dir", NULL, "DIR", "passed to the finalizer by -finalization-mode full",
         .list = &settings->search_directories},
        {0},
    };
    SCOPED(command_line_deinit)
    struct command_line line = {
        "defprof collect",
        "[options] [--] COMMAND [ARGUMENT...]",
        "Runs a program and samples its call stacks into a new result. The program's input,\n"
        "output, signals and exit status are its own.",
        (const struct option *const[]){options, NULL},
        .operands_end_options = true,
    };
    TRY(command_line_parse(&line, arguments));
    if (line.answered)
        return NULL;
    if (line.operands.count == 0)
        return error_usage("no command to profile; give one, as in 'defprof collect -- ./app'");
    if (settings->search_directories.count && !settings_finalize_at_once(settings))
        return error_usage("-search-dir is used when finalizing; give it to 'defprof finalize', or "
                           "add -finalization-mode full");
    if (settings->keeps_binaries && settings->finalization_mode == MODE_NONE)
        return error_usage(
            "-keep-binaries needs the checksums that -finalization-mode none leaves out");
    while (*arguments)
        arguments++;
    settings->command = arguments - line.operands.count;
    settings->quiet = line.quiet;
    return NULL;
}

void settings_deinit(struct settings *settings)
{
    vector_deinit(&settings->search_directories);
}
