#include "finalizer/merge.h"

#include <errno.h>
#include <inttypes.h>

#include "base/clock.h"
#include "base/message.h"
#include "base/scope.h"
#include "base/text.h"
#include "finalizer/call_tree.h"
#include "finalizer/raw_reader.h"
#include "store/sample_blocks.h"

/* A result of many ranks tells of the first few files with trouble, and counts the rest. */
enum {
    MOST_FILE_WARNINGS = 10
};

/* How many of a stream's events were read, and how many there were up to the last of them. */
struct stream_state {
    uint64_t read, taken;
};

/* What is known of the file being read. */
struct file_state {
    struct profile_run run;
    /* From its ids to the profile's rows. */
    struct map processes, threads;
    /* From (process, name) to a row of counts. */
    struct map counts;
    /* From stream to metric, which is METRIC_COUNT for one that is not reported. */
    struct map metrics;
    struct stream_state streams[METRIC_COUNT];
    struct raw_progress progress;
    uint64_t records;
};

struct merger {
    struct profile *profile;
    struct call_tree tree;
    struct block_writer blocks[METRIC_COUNT];
    event_vector samples;
    struct file_state file;
    size_t troubled_files;
    /* Some file has said what its samples measure. */
    bool knows_event;
};

static void end_file_state(struct file_state *file)
{
    map_deinit(&file->processes);
    map_deinit(&file->threads);
    map_deinit(&file->counts);
    map_deinit(&file->metrics);
    *file = (struct file_state){0};
}

static void merger_deinit(struct merger *merger)
{
    call_tree_deinit(&merger->tree);
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
        block_writer_deinit(&merger->blocks[metric]);
    vector_deinit(&merger->samples);
    end_file_state(&merger->file);
}

static struct error *add_label(struct profile *profile, const char *text)
{
    uint32_t id;
    TRY(profile_intern(profile, text, &id));
    vector_each (label, &profile->labels)
        if (*label == id)
            return NULL;
    return vector_push(&profile->labels, id);
}

static struct error *read_run(struct merger *merger, const struct record *record)
{
    struct profile *profile = merger->profile;
    struct profile_run *run = &merger->file.run;
    struct raw_run raw;
    TRY(record_decode(record, &raw_run_type, &raw));
    SCOPED(buffer_deinit) struct buffer command = {0};
    for (struct cursor words = cursor_over(raw.command); words.left;) {
        buffer_put(&command, command.size ? " " : "");
        text_append_shell_word(&command, cursor_text(&words));
    }
    for (struct cursor labels = cursor_over(raw.labels); labels.left;)
        TRY(add_label(profile, cursor_text(&labels)));
    profile->totals.coverage.traits |= coverage_traits_of(raw.sampler);
    run->rank = (uint32_t)raw.rank;
    run->ranks = (uint32_t)raw.ranks;
    TRY(profile_intern(profile, buffer_text(&command), &run->command));
    TRY(profile_intern(profile, raw.host, &run->host));
    TRY(profile_intern(profile, raw.directory, &run->directory));
    TRY(profile_intern(profile, raw.sampler, &run->sampler));
    TRY(profile_intern(profile, raw.machine, &run->machine));
    return profile_intern(profile, raw.kernel, &run->kernel);
}

/* Counts of one event cannot be added to those of another, or to times. */
static struct error *agree_on_event(struct merger *merger, const struct raw_stream *stream,
                                    enum metric *metric)
{
    struct profile *profile = merger->profile;
    struct coverage *coverage = &profile->totals.coverage;
    uint32_t event;
    TRY(profile_intern(profile, stream->kind == STREAM_COUNTER ? stream->name : "", &event));
    if (merger->knows_event && event != profile->totals.event)
        return profile_warn(
            profile, "samples of %s are left out, because the first raw file sampled %s",
            stream->name,
            profile->totals.event ? profile_text(profile, profile->totals.event) : "CPU time");
    merger->knows_event = true;
    profile->totals.event = event;
    coverage->traits |= event ? COVERAGE_COUNTS_EVENTS : 0;
    coverage->period = coverage->period ? MIN(coverage->period, stream->period) : stream->period;
    *metric = METRIC_SAMPLED;
    return NULL;
}

static struct error *read_stream(struct merger *merger, const struct record *record)
{
    struct profile *profile = merger->profile;
    struct raw_stream stream;
    enum metric metric = METRIC_COUNT;
    TRY(record_decode(record, &raw_stream_type, &stream));
    if (stream.kind == STREAM_CPU_TIME || stream.kind == STREAM_COUNTER)
        TRY(agree_on_event(merger, &stream, &metric));
    if (stream.kind == STREAM_WAIT) {
        metric = METRIC_WAITED;
        profile->totals.coverage.traits |= COVERAGE_HAS_WAITS;
        TRY(pool_intern(&profile->strings, stream.description, &profile->totals.wait_method));
    }
    return map_put(&merger->file.metrics, stream.id, metric);
}

/* A row appears when its id is first used, since its definition may have been lost. */
static struct error *find_process(struct merger *merger, uint64_t id, uint32_t *index)
{
    struct profile *profile = merger->profile;
    *index = map_get(&merger->file.processes, id);
    if (*index != NO_INDEX)
        return NULL;
    *index = (uint32_t)profile->processes.count;
    TRY(vector_push(&profile->processes,
                    (struct profile_process){.run = (uint32_t)profile->runs.count}));
    return map_put(&merger->file.processes, id, *index);
}

static struct error *find_thread(struct merger *merger, uint64_t id, uint64_t process,
                                 uint32_t *index)
{
    struct profile *profile = merger->profile;
    *index = map_get(&merger->file.threads, id);
    if (*index != NO_INDEX)
        return NULL;
    struct profile_thread thread = {0};
    TRY(find_process(merger, process, &thread.process));
    *index = (uint32_t)profile->threads.count;
    return vector_push(&profile->threads, thread) ?: map_put(&merger->file.threads, id, *index);
}

static struct error *read_process(struct merger *merger, const struct record *record)
{
    struct raw_process raw;
    uint32_t index;
    TRY(record_decode(record, &raw_process_type, &raw));
    TRY(find_process(merger, raw.id, &index));
    struct profile_process *process = &merger->profile->processes.items[index];
    process->pid = (uint32_t)raw.pid;
    process->flags = (uint16_t)raw.flags;
    return profile_intern(merger->profile, raw.name, &process->name);
}

static struct error *read_thread(struct merger *merger, const struct record *record)
{
    struct raw_thread raw;
    uint32_t index;
    TRY(record_decode(record, &raw_thread_type, &raw));
    TRY(find_thread(merger, raw.id, raw.process, &index));
    struct profile_thread *thread = &merger->profile->threads.items[index];
    thread->tid = (uint32_t)raw.tid;
    TRY(find_process(merger, raw.process, &thread->process));
    return profile_intern(merger->profile, raw.name, &thread->name);
}

static struct error *read_usage(struct merger *merger, const struct record *record)
{
    struct raw_usage raw;
    uint32_t index;
    TRY(record_decode(record, &raw_usage_type, &raw));
    TRY(find_process(merger, raw.process, &index));
    struct profile_process *process = &merger->profile->processes.items[index];
    process->user = raw.user;
    process->system = raw.system;
    process->usage_flags = (uint16_t)raw.flags;
    return NULL;
}

static struct error *read_count(struct merger *merger, const struct record *record)
{
    struct profile *profile = merger->profile;
    struct raw_count raw;
    TRY(record_decode(record, &raw_count_type, &raw));
    struct profile_count count = {raw.value, NO_INDEX, (uint32_t)raw.flags};
    if (raw.process)
        TRY(find_process(merger, raw.process - 1, &count.process));
    TRY(profile_intern(profile, raw.name, &count.name));
    TRY(profile_intern(profile, raw.remark, &count.remark));
    uint64_t key = map_pair(count.process, count.name);
    uint32_t index = map_get(&merger->file.counts, key);
    if (index != NO_INDEX) {
        profile->counts.items[index] = count;
        return NULL;
    }
    TRY(map_put(&merger->file.counts, key, (uint32_t)profile->counts.count));
    return vector_push(&profile->counts, count);
}

static struct error *read_mark(struct merger *merger, const struct record *record)
{
    struct profile *profile = merger->profile;
    struct raw_mark raw;
    TRY(record_decode(record, &raw_mark_type, &raw));
    struct profile_mark mark = {raw.time + merger->file.run.start - profile->totals.start,
                                raw.kind < MARK_KIND_COUNT ? (uint32_t)raw.kind : MARK_USER};
    return profile_intern(profile, raw.text, &mark.text) ?: vector_push(&profile->marks, mark);
}

static void add_event(struct profile *profile, enum metric metric, const struct event *event)
{
    struct coverage *coverage = &profile->totals.coverage;
    amount_add(&profile->nodes.items[event->node].amounts[metric],
               (struct amount){event->weight, 1});
    if (metric == METRIC_WAITED) {
        coverage->waited += event->weight;
        coverage->waited_unplaced += event->flags & EVENT_UNPLACED ? event->weight : 0;
        return;
    }
    profile->processes.items[profile->threads.items[event->thread].process].sampled +=
        event->weight;
    coverage->sampled += event->weight;
}

static struct error *read_events(struct merger *merger, const struct record *record)
{
    struct profile *profile = merger->profile;
    struct file_state *file = &merger->file;
    struct raw_events raw;
    TRY(record_decode(record, &raw_events_type, &raw));
    /* Where a stream's definition is lost, its id still tells. */
    uint64_t metric = map_get(&file->metrics, raw.stream);
    metric = metric == NO_INDEX ? raw.stream : metric;
    /* Events that were read before are a piece of the file that is there twice. */
    if (metric >= METRIC_COUNT || raw.first < file->streams[metric].taken)
        return NULL;
    merger->samples.count = 0;
    TRY(events_decode(&raw, &merger->samples));
    vector_each (sample, &merger->samples) {
        TRY(find_thread(merger, sample->thread, UINT64_MAX, &sample->thread));
        TRY(call_tree_translate(&merger->tree, &sample->node));
        sample->time += file->run.start - profile->totals.start;
        add_event(profile, (enum metric)metric, sample);
    }
    file->streams[metric].read += raw.count;
    file->streams[metric].taken = raw.first + raw.count;
    return block_writer_add(&merger->blocks[metric], (uint32_t)profile->runs.count,
                            &merger->samples);
}

static struct error *visit_record(void *context, const struct record *record)
{
    struct merger *merger = context;
    union {
        struct raw_note note;
        struct raw_frames frames;
        struct raw_nodes nodes;
        struct raw_progress progress;
    } raw;
    merger->file.records++;
    switch (record->kind) {
    case RAW_RUN:
        return read_run(merger, record);
    case RAW_STREAM:
        return read_stream(merger, record);
    case RAW_PROCESS:
        return read_process(merger, record);
    case RAW_THREAD:
        return read_thread(merger, record);
    case RAW_NOTE:
        TRY(record_decode(record, &raw_note_type, &raw.note));
        return profile_warn(merger->profile, "%s", raw.note.text);
    case RAW_FRAMES:
        TRY(record_decode(record, &raw_frames_type, &raw.frames));
        return call_tree_add_frames(&merger->tree, &raw.frames);
    case RAW_NODES:
        TRY(record_decode(record, &raw_nodes_type, &raw.nodes));
        return call_tree_add_nodes(&merger->tree, &raw.nodes);
    case RAW_EVENTS:
        return read_events(merger, record);
    case RAW_USAGE:
        return read_usage(merger, record);
    case RAW_COUNT:
        return read_count(merger, record);
    case RAW_MARK:
        return read_mark(merger, record);
    case RAW_PROGRESS:
        TRY(record_decode(record, &raw_progress_type, &raw.progress));
        merger->file.progress = raw.progress;
        return NULL;
    default:
        return NULL;
    }
}

static struct error *warn_of_file(struct merger *merger, const struct result_file *raw,
                                  const struct raw_damage *damage, uint64_t missing)
{
    const struct raw_progress *progress = &merger->file.progress;
    struct profile *profile = merger->profile;
    bool is_damaged = damage->places || missing || (damage->cut_bytes && progress->finished);
    if ((progress->finished && !is_damaged) || ++merger->troubled_files > MOST_FILE_WARNINGS)
        return NULL;
    if (is_damaged)
        TRY(profile_warn(profile,
                         "%s is damaged: %" PRIu64 " bytes fail their checksums, and %s%" PRIu64
                         " sample%s lost with them; the rest is used",
                         raw->name, damage->bytes + (progress->finished ? damage->cut_bytes : 0),
                         progress->finished ? "" : "at least ", missing,
                         missing == 1 ? " is" : "s are"));
    if (progress->finished)
        return NULL;
    return profile_warn(profile,
                        "%s is unfinished%s: its collector was killed or is still running, or the "
                        "file was truncated; the first %.1f s are used",
                        raw->name, damage->cut_bytes ? ", and cut off within a chunk" : "",
                        seconds_of(progress->time));
}

static struct error *add_run(struct merger *merger, const struct result_file *raw,
                             const struct raw_damage *damage, size_t first_process)
{
    struct profile *profile = merger->profile;
    struct file_state *file = &merger->file;
    struct coverage *coverage = &profile->totals.coverage;
    const struct stream_state *samples = &file->streams[METRIC_SAMPLED];
    bool is_left_out = map_get(&file->metrics, METRIC_SAMPLED) == METRIC_COUNT;
    uint64_t missing =
        is_left_out ? 0
                    : subtract_or_zero(MAX(samples->taken, file->progress.samples), samples->read);
    file->run.elapsed = file->progress.time;
    file->run.finished = file->progress.finished != 0;
    file->run.wait_status = (uint32_t)file->progress.wait_status;
    coverage->samples += samples->read;
    coverage->paused = MAX(coverage->paused, file->progress.paused);
    coverage->skipped += file->progress.skipped;
    coverage->lost_samples += file->progress.lost_samples;
    coverage->damaged_samples += missing;
    coverage->user += file->progress.user;
    coverage->system += file->progress.system;
    coverage->elapsed =
        MAX(coverage->elapsed, file->run.start - profile->totals.start + file->run.elapsed);
    if (first_process < profile->processes.count &&
        !(profile->processes.items[first_process].flags & PROCESS_SAMPLES_SYSTEM_TIME))
        coverage->hidden_system += file->progress.system;
    profile->totals.raw_bytes += raw->size;
    TRY(warn_of_file(merger, raw, damage, missing));
    return vector_push(&profile->runs, file->run);
}

/* A file that gives nothing leaves the reason in *unusable. */
static struct error *merge_file(struct merger *merger, const struct result_file *raw, size_t index,
                                struct error **unusable)
{
    struct profile *profile = merger->profile;
    size_t first_process = profile->processes.count;
    struct raw_damage damage = {0};
    end_file_state(&merger->file);
    merger->file.run.start =
        merger->tree.catalog->files.items[index].start ?: profile->totals.start;
    TRY(call_tree_begin_file(&merger->tree, index, raw->size));
    struct error *error = raw_read(raw, 0, visit_record, merger, &damage);
    /* Part of a file that we cannot read must not pass for all of it. */
    if (error && (merger->file.records || error->number == ENOTSUP || error->number == ENOMEM))
        return error;
    if (merger->file.records)
        return add_run(merger, raw, &damage, first_process);
    error_discard(*unusable);
    *unusable = error
                    ?: error_new("%s %s", raw->path,
                                 raw->size == 0  ? "is empty"
                                 : damage.places ? "is damaged throughout, or is no raw file"
                                                 : "is cut off before its first record");
    profile->totals.unusable_files++;
    return ++merger->troubled_files > MOST_FILE_WARNINGS
               ? NULL
               : profile_warn(profile, "%s; it is left out", (*unusable)->message);
}

static struct error *count_truncated(struct profile *profile)
{
    SCOPED(vector_deinit) VECTOR(bool) is_truncated = {0};
    TRY(vector_resize(&is_truncated, profile->nodes.count, 0));
    is_truncated.items[NODE_TRUNCATED] = true;
    for (size_t index = NODE_ROOTS; index < profile->nodes.count; index++) {
        const struct profile_node *node = &profile->nodes.items[index];
        is_truncated.items[index] = is_truncated.items[node->parent];
        profile->totals.coverage.truncated_samples +=
            is_truncated.items[index] ? node->amounts[METRIC_SAMPLED].samples : 0;
    }
    return NULL;
}

struct error *merge_raw_files(const struct result *result, const struct catalog *catalog,
                              struct profile *profile)
{
    SCOPED(merger_deinit)
    struct merger merger = {profile, {profile, catalog}};
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
        merger.blocks[metric] = (struct block_writer){profile, result->path, metric};
    SCOPED(error_clear) struct error *unusable = NULL;
    SCOPED(progress_end)
    struct progress progress = {"merging samples", "raw files", result->raw_files.count};
    vector_each (file, &catalog->files)
        if (file->start)
            profile->totals.start = MIN(profile->totals.start ?: UINT64_MAX, file->start);
    for (size_t index = 0; index < result->raw_files.count; index++) {
        TRY(merge_file(&merger, &result->raw_files.items[index], index, &unusable));
        progress_update(&progress, index);
    }
    if (profile->runs.count == 0)
        return error_wrap(TAKE(unusable), "nothing in %s can be read", result->path);
    if (merger.troubled_files > MOST_FILE_WARNINGS)
        TRY(profile_warn(profile, "%zu more raw files are unfinished or damaged",
                         merger.troubled_files - MOST_FILE_WARNINGS));
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
        TRY(block_writer_flush(&merger.blocks[metric]));
    return count_truncated(profile);
}
