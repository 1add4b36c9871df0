/* defprof finalize */
#include "cli/finalize.h"

#include <inttypes.h>

#include "base/message.h"
#include "base/scope.h"
#include "base/text.h"
#include "cli/commands.h"

static void print_closing(const struct finalizing *finalizing)
{
    const struct profile *profile = &finalizing->profile;
    const struct coverage *coverage = &profile->totals.coverage;
    size_t unresolved = 0;
    uint64_t unnamed = 0;
    vector_each (module, &profile->modules) {
        unresolved += module_is_unresolved(module);
        unnamed += module_is_unresolved(module) ? module->self : 0;
    }
    SCOPED(buffer_deinit) struct buffer text = {0}, word = {0};
    text_append_shell_word(&word, finalizing->result.path);
    buffer_printf(&text, "finalized %" PRIu64 " sample%s", coverage->samples,
                  plural(coverage->samples));
    if (unresolved)
        buffer_printf(&text, "; %zu module%s with %.1f%% of the time stayed unresolved", unresolved,
                      plural(unresolved), percent_of(unnamed, coverage->sampled));
    buffer_put(&text, "; next:");
    if (unresolved)
        buffer_printf(&text, "\ndefprof finalize -r %s -search-dir DIR", buffer_text(&word));
    message_note("%s\ndefprof report hotspots -r %s", buffer_text(&text), buffer_text(&word));
}

struct error *finalize_parse(struct finalizing *finalizing, const char *command,
                             char *const *arguments, bool *is_answered)
{
    SCOPED(command_line_deinit)
    struct command_line line = {
        command,
        "[-r DIR] [-search-dir DIR]... [options]",
        "Finds the binaries that ran, proves that they are the same, and names the samples.\n"
        "Finalizing again, here or on another host, only ever improves the names.",
        (const struct option *const[]){finalizing->result_table, finalizing->search_table, NULL},
    };
    TRY(command_line_parse(&line, arguments));
    *is_answered = line.answered;
    if (line.answered)
        return NULL;
    if (line.operands.count)
        return error_usage("unexpected '%s'; name the result with -r", line.operands.items[0]);
    return finalizing_check(finalizing);
}

struct error *finalize_conclude(const struct finalizing *finalizing, int *status)
{
    print_closing(finalizing);
    return finalizing_enforce_strict(finalizing, status);
}

struct error *command_finalize(char *const *arguments, int *status)
{
    SCOPED(finalizing_deinit) struct finalizing finalizing;
    finalizing_init(&finalizing);
    bool is_answered;
    TRY(finalize_parse(&finalizing, "defprof finalize", arguments, &is_answered));
    if (is_answered)
        return NULL;
    TRY(result_open(&finalizing.result, finalizing.result_name));
    TRY(finalize(&finalizing.result, &finalizing.options, FINALIZE_FOR_ITSELF,
                 &finalizing.profile));
    return finalize_conclude(&finalizing, status);
}
