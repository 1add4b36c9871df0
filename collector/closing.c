#include "collector/closing.h"

#include <inttypes.h>

#include "base/message.h"
#include "base/scope.h"
#include "base/text.h"

static void print_warnings(const struct tracker *tracker)
{
    SCOPED(buffer_deinit) struct buffer warnings = {0};
    coverage_explain(&tracker->coverage, &warnings);
    for (struct cursor cursor = cursor_over(buffer_bytes(&warnings)); cursor.left;)
        message_warning("%s", cursor_text(&cursor));
    for (uint32_t id = 0; id < pool_count(&tracker->writer.notes); id++)
        message_warning("%s", pool_text(&tracker->writer.notes, id));
}

void closing_print(const struct recording *recording, const struct settings *settings,
                   const char *result_path)
{
    const struct tracker *tracker = &recording->tracker;
    const struct coverage *coverage = &tracker->coverage;
    SCOPED(buffer_deinit) struct buffer size = {0}, word = {0};
    text_append_size(&size, recording->output.written);
    text_append_shell_word(&word, result_path);
    message_note("collected %" PRIu64 " sample%s in %s (%s): %u thread%s in %u process%s\n"
                 "%.2f s elapsed, %.2f s user, %.2f s system",
                 coverage->samples, plural(coverage->samples), result_path, buffer_text(&size),
                 tracker->processes.threads, plural(tracker->processes.threads),
                 tracker->processes.processes, tracker->processes.processes == 1 ? "" : "es",
                 seconds_of(coverage->elapsed), seconds_of(coverage->user),
                 seconds_of(coverage->system));
    print_warnings(tracker);
    if (!settings_finalize_at_once(settings))
        message_note(
            "next, on any host (add -search-dir DIR if the binaries are elsewhere there):\n"
            "defprof finalize -r %s\ndefprof report hotspots -r %s",
            buffer_text(&word), buffer_text(&word));
}
