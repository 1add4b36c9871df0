#include "collector/perf_sampler.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/host.h"
#include "base/numbers.h"
#include "base/scope.h"
#include "collector/unwind/architecture.h"

#define PARANOID "/proc/sys/kernel/perf_event_paranoid"
/* A ring should last this long without being drained, and hold at least this many samples. */
#define RING_DURATION (300 * MILLISECOND)
#define FEWEST_SAMPLES_IN_A_RING 8
#define SMALLEST_RING (16 * KIB)
/* More than the fewest samples are had only within this, for all rings together. */
#define USUAL_TOTAL (64 * MIB)

/* What is asked of the kernel, and given up step by step where it refuses. */
struct request {
    pid_t pid;
    size_t ring_size;
    bool build_ids;
};

/* A header, the ids and the time, the registers with their ABI, and the stack between two sizes. */
static size_t sample_overhead(void)
{
    return 8 * (size_t)(1 + 2 + 1 + __builtin_popcountll(architecture.perf_mask) + 2);
}

static size_t sample_size(uint64_t stack_size)
{
    return MIN(stack_size + sample_overhead(), PERF_LARGEST_RECORD);
}

/*
 * The largest stack for which one more sample just fails to fit. A ring that is full of samples
 * then still has room for hundreds of mappings, forks and exits, whose loss would be far worse.
 */
static uint64_t choose_stack_size(size_t ring_size)
{
    size_t samples = MAX(ring_size / PERF_LARGEST_RECORD, FEWEST_SAMPLES_IN_A_RING);
    return roundup(ring_size / (samples + 1) + 1, 8) - sample_overhead();
}

/* Waking costs CPU time, but a ring that lasts only briefly needs the reserve more. */
static size_t choose_watermark(const struct perf_sampler *sampler, size_t ring_size)
{
    uint64_t duration = ring_size / sample_size(sampler->stack_size) * sampler->period;
    return ring_size / (duration >= RING_DURATION / 2 ? 2 : 3);
}

static int open_event(const struct perf_sampler *sampler, const struct request *request, int cpu)
{
    struct perf_event_attr attributes = {
        .size = sizeof(attributes),
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = sampler->period,
        .sample_type = PERF_RING_SAMPLE_TYPE,
        .sample_regs_user = architecture.perf_mask,
        .sample_stack_user = (uint32_t)sampler->stack_size,
        .disabled = true,
        .enable_on_exec = true,
        .inherit = true,
        .exclude_kernel = !sampler->sees_kernel,
        .exclude_hv = true,
        .mmap = true,
        .mmap2 = true,
        .comm = true,
        .comm_exec = true,
        .task = true,
        .sample_id_all = true,
        .use_clockid = true,
        .clockid = CLOCK_MONOTONIC,
        .watermark = true,
        .wakeup_watermark = (uint32_t)choose_watermark(sampler, request->ring_size),
#ifdef PERF_RECORD_MISC_MMAP_BUILD_ID
        .build_id = request->build_ids,
#endif
    };
    return (int)syscall(SYS_perf_event_open, &attributes, request->pid, cpu, -1,
                        PERF_FLAG_FD_CLOEXEC);
}

static struct error *explain_refusal(int cause)
{
    struct error *error = error_system(cause, "cannot use perf events");
    int64_t paranoid = host_setting(PARANOID, INT64_MIN);
    if (cause == ENOSYS || paranoid == INT64_MIN)
        return error_advise(error,
                            "this kernel lacks them, or a container's seccomp filter hides them");
    if (cause != EACCES && cause != EPERM)
        return error;
    if (paranoid > 2)
        return error_advise(
            error, "kernel.perf_event_paranoid is %" PRId64 ", and has to be 2 or less", paranoid);
    return error_advise(error,
                        "kernel.perf_event_paranoid is %" PRId64 ", which allows them, so a "
                        "container's seccomp filter or a security module forbids them",
                        paranoid);
}

/* Every CPU gets an event, whatever the affinity is now: one without would lose samples silently.
 */
static struct error *open_events(struct perf_sampler *sampler, struct request *request)
{
    long cpus = sysconf(_SC_NPROCESSORS_CONF);
    for (int cpu = 0; cpu < cpus;) {
        TRY(vector_reserve(&sampler->rings, sampler->rings.count + 1));
        int descriptor = open_event(sampler, request, cpu);
        bool is_first = sampler->rings.count == 0;
        if (descriptor >= 0)
            sampler->rings.items[sampler->rings.count++] =
                (struct perf_ring){descriptor, (uint32_t)cpu++};
        else if (errno == ENODEV) /* It is offline. */
            cpu++;
        else if (is_first && errno == EINVAL && request->build_ids)
            request->build_ids = false;
        else if (is_first && (errno == EACCES || errno == EPERM) && sampler->sees_kernel)
            sampler->sees_kernel = false;
        else
            return explain_refusal(errno);
    }
    return sampler->rings.count ? NULL : explain_refusal(ENODEV);
}

static struct error *map_rings(struct perf_sampler *sampler, size_t size)
{
    vector_each (ring, &sampler->rings)
        TRY(perf_ring_map(ring, size));
    return NULL;
}

/* Ring memory comes from a pool for each user, and then counts against `ulimit -l`. */
static size_t choose_ring_size(uint64_t period, uint64_t stack_size)
{
    uint64_t cpus = (uint64_t)sysconf(_SC_NPROCESSORS_ONLN), page = (uint64_t)getpagesize();
    struct rlimit locked = {0};
    getrlimit(RLIMIT_MEMLOCK, &locked);
    uint64_t allowed = (uint64_t)host_setting("/proc/sys/kernel/perf_event_mlock_kb", 516) * KIB +
                       MIN(locked.rlim_cur, 1024 * GIB) / cpus;
    uint64_t wanted =
        MAX(MIN(sample_size(stack_size) * (RING_DURATION / period), USUAL_TOTAL / cpus / 2),
            sample_size(stack_size) * FEWEST_SAMPLES_IN_A_RING);
    uint64_t size = MAX(SMALLEST_RING, page);
    while (size < wanted && 2 * size + page <= allowed)
        size *= 2;
    return size;
}

struct error *perf_sampler_init(struct perf_sampler *sampler, pid_t pid, uint64_t period,
                                uint64_t stack_size)
{
    *sampler = (struct perf_sampler){.period = period, .sees_kernel = true};
    struct request request = {pid, choose_ring_size(period, stack_size ?: PERF_LARGEST_STACK),
                              true};
    for (;; request.ring_size /= 2) {
        sampler->stack_size =
            stack_size ? stack_size & ~(uint64_t)7 : choose_stack_size(request.ring_size);
        if (request.ring_size < MAX(SMALLEST_RING, (size_t)getpagesize()) ||
            request.ring_size < 2 * sample_size(sampler->stack_size))
            return error_new("too little locked memory for perf ring buffers; raise 'ulimit -l', "
                             "%sor end your other perf sessions on this host",
                             stack_size ? "lower -stack-size, " : "");
        TRY(open_events(sampler, &request));
        struct error *error = map_rings(sampler, request.ring_size);
        if (!error || (error->number != EPERM && error->number != ENOMEM))
            return error;
        error_discard(error);
        perf_sampler_deinit(sampler);
    }
}

static int compare_observations(const void *left_pointer, const void *right_pointer)
{
    const struct observation *left = left_pointer, *right = right_pointer;
    return COMPARE(left->time, right->time) ?: COMPARE(left->sequence, right->sequence);
}

struct error *perf_sampler_drain(struct perf_sampler *sampler, size_t room, struct batch *batch)
{
    /*
     * The clock is read before any ring. Whatever led to a record from before that moment, such as
     * the mapping of the code that a sample hit, is in its own ring by then, so sorting one round
     * is enough to put causes before effects.
     */
    struct drain_request request = {clock_now(), sampler->period, room};
    vector_each (ring, &sampler->rings)
        TRY(perf_ring_drain(ring, &request, batch));
    vector_sort(&batch->observations, compare_observations);
    return NULL;
}

void perf_sampler_deinit(struct perf_sampler *sampler)
{
    vector_each (ring, &sampler->rings)
        perf_ring_deinit(ring);
    vector_deinit(&sampler->rings);
}
