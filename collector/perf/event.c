#include "collector/perf/event.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/host.h"
#include "base/numbers.h"
#include "base/options.h"
#include "base/text.h"

#define SOFTWARE(name) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##name
#define HARDWARE(name) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##name
#define READ_MISSES(cache)                                                                         \
    PERF_TYPE_HW_CACHE, PERF_COUNT_HW_CACHE_##cache | PERF_COUNT_HW_CACHE_RESULT_MISS << 16

const struct perf_event perf_cpu_clock = {"cpu-clock", SOFTWARE(CPU_CLOCK)};
const struct perf_event perf_context_switches = {"context-switches", SOFTWARE(CONTEXT_SWITCHES),
                                                 true};

static const struct perf_event events[] = {
    {"cpu-clock", SOFTWARE(CPU_CLOCK)},
    {"task-clock", SOFTWARE(TASK_CLOCK)},
    {"page-faults", SOFTWARE(PAGE_FAULTS)},
    {"minor-faults", SOFTWARE(PAGE_FAULTS_MIN)},
    {"major-faults", SOFTWARE(PAGE_FAULTS_MAJ)},
    {"alignment-faults", SOFTWARE(ALIGNMENT_FAULTS)},
    {"emulation-faults", SOFTWARE(EMULATION_FAULTS)},
    {"context-switches", SOFTWARE(CONTEXT_SWITCHES), true},
    {"cpu-migrations", SOFTWARE(CPU_MIGRATIONS), true},
    {"cycles", HARDWARE(CPU_CYCLES)},
    {"ref-cycles", HARDWARE(REF_CPU_CYCLES)},
    {"instructions", HARDWARE(INSTRUCTIONS)},
    {"cache-references", HARDWARE(CACHE_REFERENCES)},
    {"cache-misses", HARDWARE(CACHE_MISSES)},
    {"branches", HARDWARE(BRANCH_INSTRUCTIONS)},
    {"branch-misses", HARDWARE(BRANCH_MISSES)},
    {"stalled-cycles-frontend", HARDWARE(STALLED_CYCLES_FRONTEND)},
    {"stalled-cycles-backend", HARDWARE(STALLED_CYCLES_BACKEND)},
    {"L1-dcache-load-misses", READ_MISSES(L1D)},
    {"LLC-load-misses", READ_MISSES(LL)},
    {"dTLB-load-misses", READ_MISSES(DTLB)},
};

struct error *perf_event_find(const char *name, struct perf_event *event)
{
    static const char *const aliases[][2] = {{"faults", "page-faults"},
                                             {"cs", "context-switches"},
                                             {"migrations", "cpu-migrations"},
                                             {"cpu-cycles", "cycles"},
                                             {"branch-instructions", "branches"}};
    uint64_t code;
    if (name[0] == 'r' && text_to_number(name + 1, 16, &code)) {
        *event = (struct perf_event){name, PERF_TYPE_RAW, code};
        return NULL;
    }
    for (size_t index = 0; index < COUNT_OF(aliases); index++)
        if (text_equal(name, aliases[index][0]))
            name = aliases[index][1];
    const char *names[COUNT_OF(events) + 1] = {0};
    for (size_t index = 0; index < COUNT_OF(events); index++)
        names[index] = events[index].name;
    unsigned choice;
    TRY(choice_parse("event", name, names, &choice));
    *event = events[choice];
    return NULL;
}

/* False if there is none left. */
static bool drop_newest_feature(struct perf_event_attr *attributes)
{
    if (attributes->read_format & PERF_READS_LOSSES) {
        attributes->read_format ^= PERF_READS_LOSSES;
        return true;
    }
#ifdef PERF_RECORD_MISC_MMAP_BUILD_ID
    if (attributes->build_id) {
        attributes->build_id = false;
        return true;
    }
#endif
    return false;
}

int perf_event_open(const struct perf_event *event, struct perf_event_attr attributes, uint32_t tid,
                    int cpu)
{
    if (event->is_in_kernel && attributes.exclude_kernel) {
        /* The true reason may be that there are no perf events at all. */
        int other = perf_event_open(&perf_cpu_clock, attributes, tid, cpu);
        if (other >= 0) {
            close(other);
            errno = EACCES;
        }
        return -1;
    }
    attributes.size = sizeof(attributes);
    attributes.type = (uint32_t)event->type;
    attributes.config = event->config;
    attributes.exclude_hv = true;
    long descriptor;
    do
        descriptor = syscall(SYS_perf_event_open, &attributes, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
    while (descriptor < 0 && errno == EINVAL && drop_newest_feature(&attributes));
    return (int)descriptor;
}

struct error *perf_event_explain(const struct perf_event *event, int cause)
{
    int64_t paranoid = host_setting(PERF_PARANOID_SETTING, INT64_MIN);
    bool is_forbidden = cause == EACCES || cause == EPERM;
    if (event->type != PERF_TYPE_SOFTWARE &&
        (cause == ENOENT || cause == EOPNOTSUPP || cause == ENODEV || cause == EINVAL))
        return error_new("this processor or virtual machine has no such hardware counter");
    if (event->is_in_kernel && cause == EACCES && paranoid == 2)
        return error_new(
            "it happens in the kernel, which kernel.perf_event_paranoid 2 hides; that has to be 1 or less");
    struct error *error = error_system(cause, "cannot use perf events");
    if (cause == ENOSYS || paranoid == INT64_MIN)
        return error_advise(error,
                            "this kernel lacks them, or a container's seccomp filter hides them");
    if (cause == EMFILE)
        return error_advise(error, "raise 'ulimit -n'");
    if (!is_forbidden)
        return error;
    if (paranoid > 2)
        return error_advise(
            error, "kernel.perf_event_paranoid is %" PRId64 ", and has to be 2 or less", paranoid);
    return error_advise(error,
                        "kernel.perf_event_paranoid is %" PRId64 ", which allows them, so a "
                        "container's seccomp filter or a security module forbids them",
                        paranoid);
}
