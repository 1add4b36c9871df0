#include "collector/tracker.h"

#include "base/clock.h"
#include "base/scope.h"
#include "base/text.h"
#include "collector/procfs.h"

/* The loader's first frame and the program's do not start at quite the same place. */
enum {
    TOP_MARGIN = 256
};

struct error *tracker_init(struct tracker *tracker, uint64_t start, bool wants_checksums,
                           uint64_t process_flags)
{
    tracker->start = start;
    tracker->wants_checksums = wants_checksums;
    tracker->modules.writer = tracker->processes.writer = &tracker->writer;
    tracker->processes.flags = process_flags;
    if (!procfs_is_ours())
        raw_writer_note(&tracker->writer,
                        "/proc is missing or belongs to another pid namespace, so "
                        "the CPU times of child processes are estimates");
    return checksummer_init(&tracker->checksummer, &tracker->writer);
}

static uint64_t time_in_run(const struct tracker *tracker, const struct observation *observation)
{
    return subtract_or_zero(observation->time, tracker->start);
}

static bool is_known(const struct address_space *space, const struct mapping_report *report)
{
    const struct mapping *known = address_space_find(space, report->start);
    if (!known || known->end < report->end)
        return false;
    const struct module *module = known->module;
    if (module->record.identity.kind != MODULE_FILE)
        return report->inode == 0;
    return known->offset + (report->start - known->start) == report->offset &&
           text_starts_with(report->path, module->record.identity.path) &&
           (!module->file.elf || (uint32_t)module->file.status.st_ino == (uint32_t)report->inode);
}

/* Makes up for mappings that were not reported. */
static struct error *reread_maps(struct tracker *tracker, struct process *process)
{
    SCOPED(process_maps_deinit) struct process_maps maps = {0};
    uint64_t now = clock_now();
    if (error_discard(procfs_maps(process->pid, &maps)))
        return NULL;
    vector_each (report, &maps.reports) {
        if (is_known(&process->space, report))
            continue;
        struct mapping mapping = {report->start, report->end, report->offset, .since = now};
        TRY(module_table_identify(&tracker->modules, process->pid, report, now, &mapping.module));
        TRY(address_space_add(&process->space, mapping));
    }
    return NULL;
}

/* Any mapping may have been replaced unseen, so none is trusted until /proc has been read. */
static struct error *observe_gap(struct tracker *tracker, uint64_t time)
{
    bool needs_reading = time >= tracker->reread_at;
    if (needs_reading)
        tracker->reread_at = clock_now();
    vector_each (process, &tracker->processes.live) {
        vector_each (mapping, &(*process)->space.mappings)
            mapping->since = MAX(mapping->since, tracker->reread_at);
        if (needs_reading)
            TRY(reread_maps(tracker, *process));
    }
    raw_writer_note(&tracker->writer,
                    "the collector fell so far behind that it may have missed new libraries or "
                    "processes; samples that it cannot vouch for are under [unknown]");
    return NULL;
}

/* The observation's process, which is new if it is the launched one or if its fork was missed. */
static struct error *process_of(struct tracker *tracker, const struct observation *observation,
                                struct process **process)
{
    *process = process_table_find(&tracker->processes, observation->pid);
    if (*process)
        return NULL;
    struct process_status status = {0};
    procfs_status(observation->pid, &status);
    TRY(process_table_add(&tracker->processes, observation->pid, status.parent_pid, status.name,
                          time_in_run(tracker, observation), process));
    return observation->kind == OBSERVED_EXEC ? NULL : reread_maps(tracker, *process);
}

static struct error *observe_fork(struct tracker *tracker, const struct observation *observation)
{
    struct process_table *table = &tracker->processes;
    struct process *parent = process_table_find(table, observation->parent.pid), *process = parent;
    struct thread *thread, creator = {0};
    if (parent) {
        TRY(process_table_thread(table, parent, observation->parent.tid, parent->name, &thread));
        creator = *thread;
    }
    if (!parent) {
        TRY(process_of(tracker, observation, &process));
    } else if (observation->pid != parent->pid) {
        TRY(process_table_add(table, observation->pid, parent->pid, creator.name,
                              time_in_run(tracker, observation), &process));
        TRY(address_space_copy(&process->space, &parent->space));
    }
    return process_table_thread(table, process, observation->tid,
                                parent ? creator.name : process->name, &thread);
}

static struct error *observe_mapping(struct tracker *tracker, const struct batch *batch,
                                     const struct observation *observation, struct process *process)
{
    struct mapping_report report = {
        observation->mapping.start,
        observation->mapping.end,
        observation->mapping.offset,
        observation->mapping.inode,
        batch_bytes(batch, observation->mapping.build_id),
        (const char *)batch_bytes(batch, observation->contents).data,
    };
    struct mapping mapping = {report.start, report.end, report.offset};
    TRY(module_table_identify(&tracker->modules, process->pid, &report, observation->time,
                              &mapping.module));
    return address_space_add(&process->space, mapping);
}

/* Makes the stack a single frame in a module that stands for code we cannot place. */
static struct error *use_stand_in(struct tracker *tracker, enum module_kind kind)
{
    struct stack_frame frame = {0};
    TRY(module_table_stand_in(&tracker->modules, kind, &frame.module));
    TRY(site_table_find(&frame.module->sites, &tracker->unwinder.book, 0, false, &frame.site));
    tracker->unwinder.frames.count = 0;
    tracker->unwinder.complete = kind == MODULE_KERNEL;
    return vector_push(&tracker->unwinder.frames, frame);
}

static struct error *find_stack(struct tracker *tracker, const struct batch *batch,
                                const struct observation *observation, struct process *process)
{
    struct bytes stack = batch_bytes(batch, observation->contents);
    struct bytes saved = batch_bytes(batch, observation->sample.registers);
    bool in_kernel = observation->sample.in_kernel;
    /* While the kernel loads a program, the registers are still those of the one before. */
    if (in_kernel && (!saved.size || (process->is_loading && !stack.size)))
        return use_stand_in(tracker, MODULE_KERNEL);
    if (!saved.size)
        return use_stand_in(tracker, MODULE_UNKNOWN);
    struct registers registers;
    memcpy(&registers, saved.data, sizeof(registers));
    TRY(unwind(&tracker->unwinder, &process->space, observation->time, &registers, stack));
    if (in_kernel && process->is_loading && !tracker->unwinder.complete)
        return use_stand_in(tracker, MODULE_KERNEL);
    process->is_loading = false;
    if (observation->tid == process->pid && tracker->unwinder.complete)
        tracker->top = (struct stack_top){process->pid, tracker->unwinder.last_sp + TOP_MARGIN};
    else if (observation->tid == tracker->top.tid)
        tracker->top.tid = 0;
    return tracker->unwinder.frames.count ? NULL : use_stand_in(tracker, MODULE_UNKNOWN);
}

static struct error *meet_module(struct tracker *tracker, struct module *module)
{
    const struct identity *identity = &module->record.identity;
    SCOPED(buffer_deinit) struct buffer text = {0};
    module->in_a_stack = true;
    if (*identity->remark)
        raw_writer_note(&tracker->writer, buffer_format(&text, "stacks end in %s, because %s",
                                                        identity->path, identity->remark));
    return tracker->wants_checksums ? checksummer_request(&tracker->checksummer, module) : NULL;
}

static struct error *descend(struct tracker *tracker, uint32_t *node, size_t depth)
{
    const struct stack_frame *frame = vector_last(&tracker->unwinder.frames) - depth;
    struct site *site = site_of(frame);
    struct module *module = frame->module;
    if (!module->in_a_stack)
        TRY(meet_module(tracker, module));
    return raw_writer_descend(
        &tracker->writer, node, depth,
        (struct frame_description){&site->frame, (uint32_t)module->record.id, frame->address,
                                   site->entry ? frame->address - (site->entry - 1) : UINT64_MAX});
}

static struct error *observe_sample(struct tracker *tracker, const struct batch *batch,
                                    const struct observation *observation, struct process *process)
{
    struct thread *thread;
    TRY(process_table_thread(&tracker->processes, process, observation->tid, process->name,
                             &thread));
    TRY(find_stack(tracker, batch, observation, process));
    const struct unwinder *unwinder = &tracker->unwinder;
    bool in_kernel = observation->sample.in_kernel;
    struct event sample = {
        .time = time_in_run(tracker, observation),
        .weight = observation->sample.weight,
        .thread = thread->id,
        .node = unwinder->complete ? NODE_COMPLETE : NODE_TRUNCATED,
        .cpu = observation->sample.cpu,
        .flags = in_kernel ? EVENT_IN_KERNEL : 0,
    };
    for (size_t depth = 0; depth < unwinder->frames.count; depth++)
        TRY(descend(tracker, &sample.node, depth));
    process_add_sample(process, sample.weight, in_kernel);
    tracker->coverage.samples++;
    tracker->coverage.sampled += sample.weight;
    tracker->coverage.truncated_samples += !unwinder->complete;
    return raw_writer_event(&tracker->writer, METRIC_SAMPLED, sample);
}

static struct error *observe(struct tracker *tracker, const struct batch *batch,
                             const struct observation *observation)
{
    struct process_table *table = &tracker->processes;
    struct process *process = process_table_find(table, observation->pid);
    if (observation->kind == OBSERVED_GAP)
        return observe_gap(tracker, observation->time);
    if (observation->kind == OBSERVED_FORK)
        return observe_fork(tracker, observation);
    if (observation->kind == OBSERVED_EXIT)
        return process ? process_table_exit(table, process, observation->tid) : NULL;

    TRY(process_of(tracker, observation, &process));
    if (observation->kind == OBSERVED_SAMPLE)
        return observe_sample(tracker, batch, observation, process);
    if (observation->kind == OBSERVED_MAPPING)
        return observe_mapping(tracker, batch, observation, process);
    const char *name = (const char *)batch_bytes(batch, observation->contents).data;
    if (observation->kind == OBSERVED_RENAME)
        return process_table_rename(table, process, observation->tid, name);
    tracker->top.tid = 0;
    return process_table_exec(table, process, name);
}

/* Unwinding is a chain of dependent loads, each of which would wait for memory. */
static void prefetch(struct bytes stack)
{
    enum {
        CACHE_LINE = 64,
        USUAL_DEPTH = 3072
    };
    for (size_t offset = 0; offset < MIN(stack.size, USUAL_DEPTH); offset += CACHE_LINE)
        __builtin_prefetch(stack.data + offset);
}

struct error *tracker_observe(struct tracker *tracker, const struct batch *batch)
{
    tracker->coverage.lost_samples += batch->lost_samples;
    if (batch->throttled)
        raw_writer_note(
            &tracker->writer,
            "the kernel took fewer samples than were asked for "
            "(kernel.perf_event_max_sample_rate), so times are too low; lower -frequency");
    vector_each (observation, &batch->observations) {
        if (observation != vector_last(&batch->observations))
            prefetch(batch_bytes(batch, observation[1].contents));
        TRY(observe(tracker, batch, observation));
    }
    return checksummer_collect(&tracker->checksummer);
}

void tracker_forget(struct tracker *tracker)
{
    raw_writer_forget(&tracker->writer);
    vector_each (module, &tracker->modules.modules)
        site_table_forget(&(*module)->sites);
}

void tracker_deinit(struct tracker *tracker)
{
    checksummer_deinit(&tracker->checksummer);
    process_table_deinit(&tracker->processes);
    module_table_deinit(&tracker->modules);
    unwinder_deinit(&tracker->unwinder);
    raw_writer_deinit(&tracker->writer);
}
