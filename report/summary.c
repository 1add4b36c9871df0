/* The run as a whole: what ran, how much of it the samples cover, and all warnings. */
#include <inttypes.h>
#include <stdio.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/message.h"
#include "base/scope.h"
#include "base/text.h"
#include "report/counts.h"
#include "report/fit.h"
#include "report/reports.h"

enum {
    PROCESSES_AS_TEXT = 5,
    MARKS_AS_TEXT = 20
};

static const char *const mark_names[MARK_KIND_COUNT] = {"mark", "pause", "resume", "stop"};

static const struct column columns[] = {
    {"samples", .type = CELL_NUMBER},
    {"cpu_seconds", .type = CELL_SECONDS},
    {"elapsed_seconds", .type = CELL_SECONDS},
    {"user_seconds", .type = CELL_SECONDS},
    {"system_seconds", .type = CELL_SECONDS},
    {"unsampled_seconds", .type = CELL_SECONDS},
    {"processes", .type = CELL_NUMBER},
    {"threads", .type = CELL_NUMBER},
    {"ranks", .type = CELL_NUMBER},
    {"sampler", .type = CELL_TEXT},
    {"period_seconds", .type = CELL_SECONDS},
    {"lost_samples", .type = CELL_NUMBER},
    {"damaged_samples", .type = CELL_NUMBER},
    {"complete_stack_percent", .type = CELL_PERCENT},
    {"finished", .type = CELL_BOOLEAN},
    {"command", .type = CELL_TEXT},
    {"host", .type = CELL_TEXT},
    {"started", .type = CELL_TEXT},
    {"ending", .type = CELL_TEXT},
    {"raw_bytes", .type = CELL_NUMBER},
    {"paused_seconds", .type = CELL_SECONDS},
    {"wait_seconds", .type = CELL_SECONDS},
    {"wait_method", .type = CELL_TEXT},
    {"event", .type = CELL_TEXT},
    {"events", .type = CELL_NUMBER},
    {"counters", .type = CELL_JSON},
    {"counter_notes", .type = CELL_JSON},
    {"labels", .type = CELL_JSON},
    {"marks", .type = CELL_JSON},
    {"process_times", .type = CELL_JSON},
    {"warnings", .type = CELL_JSON},
};

struct summary {
    const struct profile *profile;
    const struct profile_run *run;
    /* The busiest first. */
    VECTOR(const struct profile_process *) processes;
    char started[32], ending[128];
    struct count_index counts;
    /* Of the whole result, and of the process at hand. */
    count_set totals, own_counts;
    /* For JSON that cells point to. */
    struct arena arena;
    bool failed;
};

static void summary_deinit(struct summary *summary)
{
    vector_deinit(&summary->processes);
    count_index_deinit(&summary->counts);
    vector_deinit(&summary->totals);
    vector_deinit(&summary->own_counts);
    arena_deinit(&summary->arena);
}

static int compare_processes(const void *left_pointer, const void *right_pointer)
{
    const struct profile_process *left = *(const struct profile_process *const *)left_pointer;
    const struct profile_process *right = *(const struct profile_process *const *)right_pointer;
    return COMPARE(right->user + right->system, left->user + left->system) ?: COMPARE(left, right);
}

static struct error *summary_init(struct summary *summary, const struct profile *profile)
{
    summary->profile = profile;
    summary->run = profile->runs.items;
    vector_each (process, &profile->processes)
        TRY(vector_push(&summary->processes, process));
    vector_sort(&summary->processes, compare_processes);
    TRY(count_index_init(&summary->counts, profile));
    TRY(count_index_gather(&summary->counts, NO_INDEX, &summary->totals));

    time_t start = (time_t)(profile->totals.start / SECOND);
    struct tm calendar;
    if (start && gmtime_r(&start, &calendar))
        strftime(summary->started, sizeof(summary->started), "%Y-%m-%dT%H:%M:%SZ", &calendar);
    int status = (int)(summary->run->wait_status - 1);
    if (!summary->run->wait_status)
        strcpy(summary->ending, "unknown");
    else if (WIFSIGNALED(status))
        snprintf(summary->ending, sizeof(summary->ending), "signal %d (%s)", WTERMSIG(status),
                 strsignal(WTERMSIG(status)));
    else
        snprintf(summary->ending, sizeof(summary->ending), "exit status %d", WEXITSTATUS(status));
    vector_each (mark, &profile->marks)
        if (mark->kind == MARK_STOP && !summary->run->wait_status)
            snprintf(summary->ending, sizeof(summary->ending), "%s",
                     profile_text(profile, mark->text));
    return NULL;
}

static double complete_percent(const struct coverage *coverage)
{
    return percent_of(coverage->samples - coverage->truncated_samples, coverage->samples);
}

static const count_set *counts_of(struct summary *summary, const struct profile_process *process)
{
    summary->failed |= error_discard(count_index_gather(
        &summary->counts, (uint32_t)(process - summary->profile->processes.items),
        &summary->own_counts));
    return &summary->own_counts;
}

static json_t *list_processes(struct summary *summary)
{
    const struct profile *profile = summary->profile;
    json_t *list = json_array();
    vector_each (entry, &summary->processes) {
        const struct profile_process *process = *entry;
        const count_set *counts = counts_of(summary, process);
        json_array_append_new(
            list, json_pack("{so sI sf sf sf sb sb so so}", "name",
                            json_text(profile_text(profile, process->name)), "pid",
                            (json_int_t)process->pid, "user_seconds", seconds_of(process->user),
                            "system_seconds", seconds_of(process->system), "sampled_seconds",
                            seconds_of(profile->totals.event ? 0 : process->sampled), "estimated",
                            process->usage_flags & USAGE_ESTIMATED, "samples_system_time",
                            process->flags & PROCESS_SAMPLES_SYSTEM_TIME, "counters",
                            counts_as_json(profile, counts), "counter_notes",
                            count_notes_as_json(profile, counts)));
    }
    return list;
}

static json_t *list_warnings(const struct profile *profile)
{
    json_t *list = json_array();
    vector_each (warning, &profile->warnings)
        json_array_append_new(list, json_text(profile_text(profile, *warning)));
    return list;
}

static json_t *list_marks(const struct profile *profile)
{
    json_t *list = json_array();
    vector_each (mark, &profile->marks)
        json_array_append_new(list, json_pack("{sf ss so}", "seconds", seconds_of(mark->time),
                                              "kind", mark_names[mark->kind], "text",
                                              json_text(profile_text(profile, mark->text))));
    return list;
}

static json_t *list_labels(const struct profile *profile)
{
    SCOPED(buffer_deinit) struct buffer key = {0};
    json_t *object = json_object();
    vector_each (label, &profile->labels) {
        const char *text = profile_text(profile, *label), *equals = strchrnul(text, '=');
        json_put(object, buffer_format(&key, "%.*s", (int)(equals - text), text),
                 json_text(equals + (*equals != 0)));
    }
    return object;
}

/* Consumes the value. */
static union cell cell_of_json(struct summary *summary, json_t *value)
{
    SCOPED(buffer_deinit) struct buffer text = {0};
    json_append(&text, value);
    union cell cell = {buffer_text(&text)};
    summary->failed |= text.failed || error_discard(arena_keep_text(&summary->arena, &cell.text));
    return cell;
}

static struct error *write_for_machines(struct summary *summary,
                                        const struct report_request *request, struct sink *sink)
{
    const struct profile *profile = summary->profile;
    const struct coverage *coverage = &profile->totals.coverage;
    uint32_t event = profile->totals.event;
    const union cell cells[COUNT_OF(columns)] = {
        {.number = coverage->samples},
        {.number = coverage_cpu_time(coverage)},
        {.number = coverage->elapsed},
        {.number = coverage->user},
        {.number = coverage->system},
        {.number = coverage_unsampled(coverage)},
        {.number = profile->processes.count},
        {.number = profile->threads.count},
        {.number = profile->runs.count},
        {profile_text(profile, summary->run->sampler)},
        {.number = event ? CELL_UNKNOWN : coverage->period},
        {.number = coverage->lost_samples + coverage->damaged_samples},
        {.number = coverage->damaged_samples},
        {.percent = complete_percent(coverage)},
        {.number = profile_is_finished(profile)},
        {profile_text(profile, summary->run->command)},
        {profile_text(profile, summary->run->host)},
        {summary->started},
        {summary->ending},
        {.number = profile->totals.raw_bytes},
        {.number = coverage->paused},
        {.number = coverage->traits & COVERAGE_HAS_WAITS ? coverage->waited : CELL_UNKNOWN},
        {profile_text(profile, profile->totals.wait_method)},
        {event ? profile_text(profile, event) : "cpu-time"},
        {.number = event ? coverage->sampled : CELL_UNKNOWN},
        cell_of_json(summary, counts_as_json(profile, &summary->totals)),
        cell_of_json(summary, count_notes_as_json(profile, &summary->totals)),
        cell_of_json(summary, list_labels(profile)),
        cell_of_json(summary, list_marks(profile)),
        cell_of_json(summary, list_processes(summary)),
        cell_of_json(summary, list_warnings(profile)),
    };
    if (summary->failed)
        return &error_no_memory;
    SCOPED(table_deinit) struct table table = {.is_single = true};
    TRY(table_add_columns(&table, columns, COUNT_OF(columns)));
    TRY(table_add_cells(&table, cells, COUNT_OF(cells)));
    return report_finish(request, &table, 0, sink);
}

static PRINTF_LIKE(3) void add_line(struct sink *sink, const char *label, const char *format, ...)
{
    SCOPED(buffer_deinit) struct buffer text = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    fit_labelled(&sink->pending, terminal_width(sink->descriptor), label, buffer_text(&text));
}

static void add_counts(const struct profile *profile, const count_set *counts, const char *label,
                       const char *indent, struct sink *sink)
{
    SCOPED(buffer_deinit) struct buffer lines = {0};
    counts_as_text(profile, counts, &lines);
    for (struct cursor cursor = cursor_over(buffer_bytes(&lines)); cursor.left; label = "")
        add_line(sink, label, "%s%s", indent, cursor_text(&cursor));
}

static void add_samples(const struct summary *summary, struct sink *sink)
{
    const struct profile *profile = summary->profile;
    const struct coverage *coverage = &profile->totals.coverage;
    SCOPED(buffer_deinit) struct buffer rate = {0};
    /* Timers fire on the kernel's tick, which may be rarer than was asked for. */
    uint64_t period = coverage->samples ? coverage->sampled / coverage->samples : coverage->period;
    if (profile->totals.event)
        buffer_printf(&rate, "standing for %" PRIu64 " %s", coverage->sampled,
                      profile_text(profile, profile->totals.event));
    else
        buffer_printf(&rate, "one per %.3g ms of CPU time", (double)period / (double)MILLISECOND);
    add_line(sink, "Samples", "%" PRIu64 ", %s, from the %s sampler; %" PRIu64 " lost",
             coverage->samples, buffer_text(&rate), profile_text(profile, summary->run->sampler),
             coverage->lost_samples + coverage->damaged_samples);
    if (coverage->samples)
        add_line(sink, "Stacks", "%.2f%% complete", complete_percent(coverage));
    if (coverage->traits & COVERAGE_HAS_WAITS)
        add_line(sink, "Waiting", "%.3f s, added up over threads; %s", seconds_of(coverage->waited),
                 profile_text(profile, profile->totals.wait_method));
}

static void add_marks(const struct profile *profile, struct sink *sink)
{
    for (size_t index = 0; index < MIN(profile->marks.count, MARKS_AS_TEXT); index++) {
        const struct profile_mark *mark = &profile->marks.items[index];
        add_line(sink, index ? "" : "Marks", "%.3f s: %s%s%s", seconds_of(mark->time),
                 mark_names[mark->kind], mark->text ? ", " : "", profile_text(profile, mark->text));
    }
    if (profile->marks.count > MARKS_AS_TEXT)
        add_line(sink, "", "and %zu more", profile->marks.count - MARKS_AS_TEXT);
}

static void add_processes(struct summary *summary, struct sink *sink)
{
    const struct profile *profile = summary->profile;
    size_t count = summary->processes.count;
    add_line(sink, "Processes", "%zu, with %zu thread%s", count, profile->threads.count,
             plural(profile->threads.count));
    for (size_t index = 0; count > 1 && index < MIN(count, PROCESSES_AS_TEXT); index++) {
        const struct profile_process *process = summary->processes.items[index];
        add_line(sink, "", "%s (%u): %s%.2f s user, %.2f s system",
                 profile_text(profile, process->name), process->pid,
                 process->usage_flags & USAGE_ESTIMATED ? "about " : "", seconds_of(process->user),
                 seconds_of(process->system));
        add_counts(profile, counts_of(summary, process), "", "    ", sink);
    }
    if (count > PROCESSES_AS_TEXT)
        add_line(sink, "", "and %zu more", count - PROCESSES_AS_TEXT);
}

static void write_for_people(struct summary *summary, const char *result_path, struct sink *sink)
{
    const struct profile *profile = summary->profile;
    const struct coverage *coverage = &profile->totals.coverage;
    const struct profile_run *run = summary->run;
    size_t sampled = 0, resolved = 0;
    vector_each (module, &profile->modules) {
        sampled += module->status != STATUS_UNUSED && module->kind <= MODULE_EMBEDDED;
        resolved += module->status == STATUS_RESOLVED && module->kind <= MODULE_EMBEDDED;
    }
    add_line(sink, "Result", "%s%s", result_path,
             profile_is_finished(profile) ? "" : " (unfinished)");
    add_line(sink, "Command", "%s", profile_text(profile, run->command));
    vector_each (label, &profile->labels)
        add_line(sink, label == profile->labels.items ? "Labels" : "", "%s",
                 profile_text(profile, *label));
    add_line(sink, "Host", "%s (%s, Linux %s)", profile_text(profile, run->host),
             profile_text(profile, run->machine), profile_text(profile, run->kernel));
    add_line(sink, "Started", "%s, in %s", summary->started, profile_text(profile, run->directory));
    add_line(sink, "Ended by", "%s", summary->ending);
    add_line(sink, "Elapsed", "%.3f s", seconds_of(coverage->elapsed));
    if (coverage->paused)
        add_line(sink, "Paused", "%.3f s, in which about %.3f s of CPU time was used",
                 seconds_of(coverage->paused), seconds_of(coverage->skipped));
    add_marks(profile, sink);
    add_line(sink, "CPU time", "%.3f s user, %.3f s system; %.3f s sampled, %.3f s unsampled",
             seconds_of(coverage->user), seconds_of(coverage->system),
             seconds_of(coverage_cpu_time(coverage)), seconds_of(coverage_unsampled(coverage)));
    add_samples(summary, sink);
    add_counts(profile, &summary->totals, "Counters", "", sink);
    add_processes(summary, sink);
    add_line(sink, "Modules", "%zu sampled, %zu of them resolved", sampled, resolved);
    vector_each (warning, &profile->warnings)
        add_line(sink, "Warning", "%s", profile_text(profile, *warning));
}

struct error *write_summary(const struct report_request *request, struct sink *sink)
{
    SCOPED(summary_deinit) struct summary summary = {0};
    TRY(report_refuse_selection(request, "summary", KEY_COUNT));
    TRY(summary_init(&summary, request->profile));
    if (request->format != FORMAT_TEXT)
        return write_for_machines(&summary, request, sink);
    write_for_people(&summary, request->result_path, sink);
    return summary.failed ? &error_no_memory : NULL;
}
