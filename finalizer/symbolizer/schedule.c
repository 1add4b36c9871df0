#include "finalizer/symbolizer/schedule.h"

#include <errno.h>
#include <poll.h>

#include "base/host.h"
#include "base/message.h"
#include "base/scope.h"
#include "base/text.h"
#include "finalizer/symbolizer/cache.h"

/* With less DWARF than this for each, more threads cost more than they gain. */
#define DWARF_FOR_A_THREAD MIB

struct slot {
    /* NULL while the slot is free. */
    struct symbolize_job *job;
    struct symbolizer symbolizer;
};

struct schedule {
    struct search *search;
    bool use_cache, cache_grew;
    /* The smallest first; they are taken from the end. */
    VECTOR(struct symbolize_job *) waiting;
    VECTOR(struct slot) slots;
    VECTOR(struct pollfd) sockets;
    /* The DWARF of all unfinished jobs, and the memory that running ones need and may have. */
    uint64_t unfinished_size, memory, memory_limit;
    size_t finished;
};

static void schedule_deinit(struct schedule *schedule)
{
    vector_each (slot, &schedule->slots)
        symbolizer_deinit(&slot->symbolizer);
    vector_deinit(&schedule->waiting);
    vector_deinit(&schedule->slots);
    vector_deinit(&schedule->sockets);
}

static uint64_t memory_limit(void)
{
    uint64_t megabytes;
    if (text_to_number(getenv("DEFPROF_MEMORY_MB") ?: "", 10, &megabytes))
        return MIN(megabytes, UINT32_MAX) * 1000 * 1000;
    return MIN(host_memory() / 4, 8 * GIB);
}

/* The sections, and half as much again for their compressed form, the indexes and the names. */
static uint64_t memory_for(const struct symbolize_job *job)
{
    return job->source.debug_size + job->source.debug_size / 2;
}

static struct error *finish(struct schedule *schedule, struct slot *slot)
{
    struct symbolize_job *job = TAKE(slot->job);
    struct symbolizer *symbolizer = &slot->symbolizer;
    schedule->cache_grew |= symbolizer_finish(symbolizer);
    schedule->memory -= memory_for(job);
    schedule->unfinished_size -= job->source.debug_size;
    schedule->finished++;
    TRY(symbols_copy(job->symbols, &symbolizer->known, &job->addresses));
    TRY(symbols_set_origin(job->symbols, symbolizer->known.origin));
    symbolizer_deinit(symbolizer);
    return job->on_finish(job->context, job);
}

/* The largest job that fits in memory. One that is too large for the limit runs alone. */
static struct symbolize_job *take_job(struct schedule *schedule)
{
    for (size_t index = schedule->waiting.count; index-- > 0;) {
        struct symbolize_job **entry = &schedule->waiting.items[index], *job = *entry;
        if (schedule->memory && schedule->memory + memory_for(job) > schedule->memory_limit)
            continue;
        memmove(entry, entry + 1, (--schedule->waiting.count - index) * sizeof(*entry));
        return job;
    }
    return NULL;
}

static struct error *fill_slot(struct schedule *schedule, struct slot *slot)
{
    while (!slot->job && (slot->job = take_job(schedule))) {
        /* A module gets threads by its share of the work that can be under way at once. */
        uint64_t size = slot->job->source.debug_size, workers = schedule->slots.count;
        uint64_t together = MAX(MIN(schedule->unfinished_size, schedule->memory_limit), size) + 1;
        uint64_t threads = MIN(howmany(workers * size, together), size / DWARF_FOR_A_THREAD);
        slot->symbolizer =
            (struct symbolizer){&slot->job->source, schedule->search, MAX(threads, 1)};
        schedule->memory += memory_for(slot->job);
        if (schedule->use_cache)
            symbolizer_use_cache(&slot->symbolizer, slot->job->identity);
        TRY(symbolizer_ask(&slot->symbolizer, &slot->job->addresses));
        if (slot->symbolizer.pending.count == 0)
            TRY(finish(schedule, slot));
    }
    return NULL;
}

static struct error *run_round(struct schedule *schedule)
{
    bool is_busy = false;
    for (size_t index = 0; index < schedule->slots.count; index++) {
        struct slot *slot = &schedule->slots.items[index];
        TRY(fill_slot(schedule, slot));
        schedule->sockets.items[index] =
            (struct pollfd){slot->job ? slot->symbolizer.worker.socket : -1, POLLIN, 0};
        is_busy |= slot->job != NULL;
    }
    if (is_busy && poll(schedule->sockets.items, schedule->sockets.count, 200) < 0 &&
        errno != EINTR)
        return error_system(errno, "cannot wait for the symbolizer processes");
    for (size_t index = 0; index < schedule->slots.count; index++) {
        struct slot *slot = &schedule->slots.items[index];
        if (!schedule->sockets.items[index].revents)
            continue;
        TRY(symbolizer_step(&slot->symbolizer));
        if (slot->symbolizer.pending.count == 0)
            TRY(finish(schedule, slot));
    }
    return NULL;
}

static int compare_sizes(const void *left, const void *right)
{
    return COMPARE((*(struct symbolize_job *const *)left)->source.debug_size,
                   (*(struct symbolize_job *const *)right)->source.debug_size);
}

struct error *symbolize_all(struct symbolize_job *jobs, size_t count, struct search *search,
                            size_t workers, bool use_cache)
{
    SCOPED(schedule_deinit)
    struct schedule schedule = {search, use_cache, .memory_limit = memory_limit()};
    SCOPED(progress_end) struct progress progress = {"naming addresses", "modules", count};
    TRY(vector_resize(&schedule.slots, workers, 0));
    TRY(vector_resize(&schedule.sockets, workers, 0));
    for (size_t index = 0; index < count; index++) {
        TRY(vector_push(&schedule.waiting, &jobs[index]));
        schedule.unfinished_size += jobs[index].source.debug_size;
    }
    vector_sort(&schedule.waiting, compare_sizes);
    while (schedule.finished < count) {
        TRY(run_round(&schedule));
        progress_update(&progress, schedule.finished);
    }
    if (schedule.cache_grew)
        cache_trim();
    return NULL;
}
