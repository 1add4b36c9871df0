/*
 * Chrome's trace events: a flame chart for each thread. A sample is as wide as its weight, and
 * neighbouring samples share the slices of the frames that they have in common.
 */
#include <inttypes.h>

#include "base/clock.h"
#include "base/message.h"
#include "base/scope.h"
#include "report/export/exports.h"
#include "report/export/measure.h"
#include "report/export/stack_tree.h"
#include "report/json.h"
#include "report/sample_walk.h"
#include "report/summary.h"

/* Linux gives out no ids from here on. */
#define FIRST_SPARE_ID ((uint32_t)1 << 22)
/* Some 400 MB, where a string in JavaScript can have 512 MiB. */
#define MANY_EVENTS 3000000

struct slice {
    uint64_t start;
    uint32_t node;
};

struct track {
    /* The slices that have not ended, outermost first; and how far they have got. */
    VECTOR(struct slice) open;
    uint64_t end;
    /* 0 until the thread has been introduced. */
    uint32_t pid, tid;
};

struct chrome {
    const struct profile *profile;
    struct sink *sink;
    struct measure measure;
    struct stack_tree tree;
    struct progress progress;
    /* For each label, the members that all its slices have. */
    struct pool members;
    /* For each thread; and the threads of the run being read. */
    VECTOR(struct track) tracks;
    index_vector active;
    uint32_t run;
    /* From a process to its pid in the trace, and from a run to a thread that has a track. */
    struct map pids, run_threads;
    /* Has (0, pid) and (pid, tid) for those in the trace. */
    struct map taken;
    index_vector path;
    uint64_t events;
};

static void chrome_deinit(struct chrome *chrome)
{
    stack_tree_deinit(&chrome->tree);
    progress_end(&chrome->progress);
    pool_deinit(&chrome->members);
    vector_each (track, &chrome->tracks)
        vector_deinit(&track->open);
    vector_deinit(&chrome->tracks);
    vector_deinit(&chrome->active);
    map_deinit(&chrome->pids);
    map_deinit(&chrome->run_threads);
    map_deinit(&chrome->taken);
    vector_deinit(&chrome->path);
}

static struct error *encode_labels(struct chrome *chrome)
{
    SCOPED(buffer_deinit) struct buffer members = {0}, name = {0};
    for (uint32_t label = 0; label < pool_count(&chrome->tree.paths.labels); label++) {
        const char *module = stack_tree_text(&chrome->tree, label, KEY_MODULE);
        buffer_format(&members, "\"name\":");
        json_append(&members, json_text(stack_tree_name(&chrome->tree, label, &name)));
        buffer_put(&members, ",\"cat\":");
        json_append(&members, json_text(chrome->measure.name));
        if (chrome->measure.is_time && module) {
            buffer_put(&members, ",\"args\":");
            json_append(&members, json_pack("{so}", "module", json_text(module)));
        }
        TRY(buffer_status(&members) ?: pool_append(&chrome->members, buffer_bytes(&members)));
    }
    return NULL;
}

/* Whole ones, since readers add fractions inexactly and then find slices that do not nest. */
static uint64_t microseconds_of(uint64_t time)
{
    return (time + MICROSECOND / 2) / MICROSECOND;
}

/* The caller adds the other members and the closing brace. */
static struct buffer *begin_event(struct chrome *chrome, char phase, const struct track *track,
                                  uint64_t time)
{
    struct buffer *out = &chrome->sink->pending;
    buffer_printf(out, "%s\n{\"ph\":\"%c\",\"pid\":%u,\"tid\":%u,\"ts\":%" PRIu64 ",",
                  chrome->events ? "," : "", phase, track->pid, track->tid, microseconds_of(time));
    if (++chrome->events == MANY_EVENTS)
        message_warning("the trace has reached %d events, and may be too large for a browser; "
                        "narrow it with -filter rank=LIST, -time-filter or -min-percent",
                        MANY_EVENTS);
    return out;
}

/* Consumes the arguments. */
static void end_event(struct buffer *out, json_t *arguments)
{
    buffer_put(out, ",\"args\":");
    json_append(out, arguments);
    buffer_put(out, "}");
}

static void write_metadata(struct chrome *chrome, const struct track *track, const char *name,
                           json_t *arguments)
{
    struct buffer *out = begin_event(chrome, 'M', track, 0);
    buffer_printf(out, "\"cat\":\"__metadata\",\"name\":\"%s\"", name);
    end_event(out, arguments);
}

/* The real id, unless another host, or an earlier program or thread, had it too. */
static struct error *claim_id(struct chrome *chrome, uint32_t scope, uint32_t real, uint32_t row,
                              uint32_t *id)
{
    bool is_free =
        real && real < FIRST_SPARE_ID && map_get(&chrome->taken, map_pair(scope, real)) == NO_INDEX;
    *id = is_free ? real : FIRST_SPARE_ID + row;
    return map_put(&chrome->taken, map_pair(scope, *id), row);
}

static void name_process(struct chrome *chrome, const struct track *track, uint32_t process)
{
    const struct profile *profile = chrome->profile;
    const struct profile_run *run = &profile->runs.items[chrome->run];
    SCOPED(buffer_deinit) struct buffer name = {0}, scratch = {0};
    if (run->ranks > 1 || profile->runs.count > 1)
        buffer_printf(&name, "rank %u on %s: ", run->rank, profile_text(profile, run->host));
    buffer_put(&name, key_text(profile, KEY_PROCESS, process, &scratch));
    write_metadata(chrome, track, "process_name",
                   json_pack("{so}", "name", json_text(buffer_text(&name))));
    write_metadata(chrome, track, "process_sort_index",
                   json_pack("{sI}", "sort_index", (json_int_t)run->rank));
}

static struct error *introduce(struct chrome *chrome, uint32_t index)
{
    const struct profile_thread *thread = &chrome->profile->threads.items[index];
    struct track *track = vector_at(&chrome->tracks, index);
    track->pid = map_get(&chrome->pids, thread->process);
    bool is_first = track->pid == NO_INDEX;
    if (is_first)
        TRY(claim_id(chrome, 0, chrome->profile->processes.items[thread->process].pid,
                     thread->process, &track->pid)
                ?: map_put(&chrome->pids, thread->process, track->pid));
    TRY(claim_id(chrome, track->pid, thread->tid, index, &track->tid));
    if (is_first)
        name_process(chrome, track, thread->process);
    SCOPED(buffer_deinit) struct buffer scratch = {0};
    write_metadata(chrome, track, "thread_name",
                   json_pack("{so}", "name",
                             json_text(key_text(chrome->profile, KEY_THREAD, index, &scratch))));
    if (chrome->active.count == 0)
        TRY(map_put(&chrome->run_threads, chrome->run, index));
    return vector_push(&chrome->active, index);
}

static struct bytes members_of(const struct chrome *chrome, uint32_t node)
{
    return pool_bytes(&chrome->members, chrome->tree.paths.nodes.items[node].label);
}

/* Outermost first: of two slices with the same times, readers take the earlier for the caller. */
static struct error *end_slices(struct chrome *chrome, struct track *track, size_t kept)
{
    for (size_t depth = kept; depth < track->open.count; depth++) {
        const struct slice *slice = &track->open.items[depth];
        uint64_t duration = microseconds_of(track->end) - microseconds_of(slice->start);
        if (duration == 0)
            break;
        struct buffer *out = begin_event(chrome, 'X', track, slice->start);
        buffer_append(out, members_of(chrome, slice->node));
        buffer_printf(out, ",\"dur\":%" PRIu64 "}", duration);
    }
    track->open.count = kept;
    return sink_drain(chrome->sink);
}

static struct error *end_run(struct chrome *chrome)
{
    vector_each (thread, &chrome->active) {
        struct track *track = vector_at(&chrome->tracks, *thread);
        TRY(end_slices(chrome, track, 0));
        vector_deinit(&track->open);
    }
    chrome->active.count = 0;
    return NULL;
}

/* A wait begins at its time. A sample ends there, give or take the jitter of its timer. */
static uint64_t start_of(const struct chrome *chrome, const struct track *track,
                         const struct event *sample)
{
    if (chrome->tree.paths.selection->metric == METRIC_WAITED)
        return MAX(sample->time, track->end);
    uint64_t start = subtract_or_zero(sample->time, sample->weight);
    return start < track->end + sample->weight / 2 ? track->end : start;
}

static struct error *extend(struct chrome *chrome, struct track *track, const struct event *sample)
{
    const index_vector *path = &chrome->path;
    uint64_t start = start_of(chrome, track, sample);
    size_t kept = 0;
    while (start == track->end && kept < MIN(track->open.count, path->count) &&
           track->open.items[kept].node == path->items[kept])
        kept++;
    TRY(end_slices(chrome, track, kept));
    for (size_t depth = kept; depth < path->count; depth++)
        TRY(vector_push(&track->open, (struct slice){start, path->items[depth]}));
    track->end = start + sample->weight;
    return NULL;
}

/* A count has no width on an axis of time. */
static struct error *write_count(struct chrome *chrome, const struct track *track,
                                 const struct event *sample)
{
    SCOPED(buffer_deinit) struct buffer name = {0};
    json_t *stack = json_array();
    vector_each (node, &chrome->path) {
        uint32_t label = chrome->tree.paths.nodes.items[*node].label;
        json_array_append_new(stack, json_text(stack_tree_name(&chrome->tree, label, &name)));
    }
    struct buffer *out = begin_event(chrome, 'I', track, sample->time);
    buffer_put(out, "\"s\":\"t\",");
    buffer_append(out, members_of(chrome, *vector_last(&chrome->path)));
    end_event(out, json_pack("{sI so}", "count", (json_int_t)sample->weight, "stack", stack));
    return sink_drain(chrome->sink);
}

static struct error *add_sample(void *state, const struct event *sample, uint32_t leaf)
{
    struct chrome *chrome = state;
    const struct profile *profile = chrome->profile;
    uint32_t run = profile->processes.items[profile->threads.items[sample->thread].process].run;
    if (run != chrome->run) {
        TRY(end_run(chrome));
        chrome->run = run;
        progress_update(&chrome->progress, run);
    }
    struct track *track = vector_at(&chrome->tracks, sample->thread);
    if (!track->pid)
        TRY(introduce(chrome, sample->thread));
    TRY(stack_tree_path(&chrome->tree, chrome->tree.shown.items[leaf], &chrome->path));
    return chrome->measure.is_time ? extend(chrome, track, sample)
                                   : write_count(chrome, track, sample);
}

static struct error *write_marks(struct chrome *chrome)
{
    const struct selection *selection = chrome->tree.paths.selection;
    vector_each (mark, &chrome->profile->marks) {
        uint32_t thread = map_get(&chrome->run_threads, mark->run);
        if (thread == NO_INDEX || mark->time < selection->from || mark->time >= selection->to)
            continue;
        const char *kind = mark_names[mark->kind];
        struct buffer *out =
            begin_event(chrome, 'I', vector_at(&chrome->tracks, thread), mark->time);
        buffer_put(out, "\"s\":\"t\",\"cat\":\"mark\",\"name\":");
        json_append(out, json_text(mark->text ? profile_text(chrome->profile, mark->text) : kind));
        end_event(out, json_pack("{ss}", "kind", kind));
        TRY(sink_drain(chrome->sink));
    }
    return NULL;
}

struct error *write_chrome(const struct report_request *request, struct sink *sink)
{
    const struct profile *profile = request->profile;
    for (enum key key = KEY_CPU; key < KEY_COUNT; key++)
        if (selection_has_key(request->selection, key))
            return error_usage("a Chrome trace has a track for each thread, so -group-by %s does "
                               "not apply; use -filter, or -format speedscope",
                               key_names[key]);
    SCOPED(chrome_deinit)
    struct chrome chrome = {profile, sink, measure_of(profile, request->selection),
                            .progress = {"exporting", "raw files", profile->runs.count}};
    TRY(stack_tree_init(&chrome.tree, request) ?: encode_labels(&chrome));
    TRY(vector_resize(&chrome.tracks, profile->threads.count, 0));
    buffer_put(&sink->pending, "{\"traceEvents\": [");
    TRY(sample_walk(&chrome.tree.paths, (struct sample_visitor){add_sample, &chrome}));
    TRY(end_run(&chrome) ?: write_marks(&chrome));
    buffer_put(&sink->pending, "]}\n");
    return NULL;
}
