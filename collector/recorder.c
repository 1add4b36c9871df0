#include "collector/recorder.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "base/message.h"
#include "base/scope.h"
#include "collector/closing.h"
#include "collector/perf_sampler.h"
#include "collector/procfs.h"
#include "collector/signal_relay.h"

/*
 * Rings wake the recorder only when they fill up, so mappings wait for a timeout. It is short while
 * the target maps files or starts processes, which may be gone soon, and grows while it does not.
 */
enum {
    SHORTEST_WAIT_MILLISECONDS = 5,
    LONGEST_WAIT_MILLISECONDS = 200
};

#define LONGEST_BATCH (150 * MILLISECOND)
#define LARGEST_BATCH (2 * MIB)

struct recorder {
    const struct settings *settings;
    pid_t target;
    struct perf_sampler sampler;
    struct recording recording;
    /* The channel, and then each ring until it hangs up. */
    VECTOR(struct pollfd) watched;
    size_t live_rings;
    int wait;
    /* The batch being filled, if any, and how many bytes it may take. */
    struct batch *batch;
    size_t room;
    uint64_t submitted_at;

    struct target_end end;
    struct signal_witness witness;
    bool told_to_stop, announced_waiting, launcher_is_paused;
};

static void recorder_deinit(struct recorder *recorder)
{
    perf_sampler_deinit(&recorder->sampler);
    recording_deinit(&recorder->recording);
    vector_deinit(&recorder->watched);
}

/* There is a descriptor for every CPU and every mapped file. */
static void raise_file_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

static struct error *prepare(struct recorder *recorder, struct new_result *result, int channel)
{
    const struct settings *settings = recorder->settings;
    struct perf_sampler *sampler = &recorder->sampler;
    raise_file_limit();
    TRY(perf_sampler_init(sampler, recorder->target, settings_period(settings),
                          settings->stack_size));
    TRY(vector_push(&recorder->watched, (struct pollfd){channel, POLLIN, 0}));
    vector_each (ring, &sampler->rings)
        TRY(vector_push(&recorder->watched, (struct pollfd){ring->descriptor, POLLIN, 0}));
    recorder->live_rings = sampler->rings.count;
    return recording_init(&recorder->recording, settings,
                          (struct sampler_facts){"perf", sampler->stack_size, sampler->sees_kernel},
                          result);
}

static void serve_launcher(struct recorder *recorder, struct pollfd *channel)
{
    struct packet packet = channel_receive(channel->fd, 0);
    if (packet.kind == PACKET_SIGNAL)
        signal_witness_answer(&recorder->witness, channel->fd, packet);
    else if (packet.kind == PACKET_PAUSING || packet.kind == PACKET_RESUMED)
        recorder->launcher_is_paused = packet.kind == PACKET_PAUSING;
    else if (packet.kind == PACKET_ENDED)
        recorder->end = packet.end;
    else if (packet.kind == PACKET_STOP)
        recorder->told_to_stop = true;
    else
        channel->fd = -1;
}

/* Nobody else would, after `kill -CONT` with the target's pid. */
static void wake_launcher(const struct recorder *recorder)
{
    struct process_status target;
    if (recorder->launcher_is_paused && recorder->watched.items[0].fd >= 0 &&
        procfs_status((uint32_t)recorder->target, &target) && !target.is_stopped)
        kill(getppid(), SIGCONT);
}

static void wait_for_work(struct recorder *recorder)
{
    wake_launcher(recorder);
    poll(recorder->watched.items, recorder->watched.count, recorder->wait);
    vector_each (watched, &recorder->watched) {
        if (watched == recorder->watched.items) {
            if (watched->revents)
                serve_launcher(recorder, watched);
        } else if (watched->revents & (POLLHUP | POLLERR)) {
            /* The last task that inherited the event is gone. */
            watched->fd = -1;
            recorder->live_rings--;
        }
    }
}

/*
 * The thread that unwinds wakes with cold caches, so it gets samples in as few batches as a flush
 * every second allows. Anything else may name a file that is about to vanish, and goes at once.
 */
static struct error *drain(struct recorder *recorder, bool is_last)
{
    if (!recorder->batch) {
        recorder->batch = recording_next_batch(&recorder->recording, &recorder->room);
        if (!recorder->batch)
            return &error_no_memory;
    }
    struct batch *batch = recorder->batch;
    struct error *error = perf_sampler_drain(&recorder->sampler, recorder->room, batch);
    if (error)
        batch->observations.count = 0;
    bool is_due = is_last || error || batch->data.size >= LARGEST_BATCH ||
                  clock_now() - recorder->submitted_at >= LONGEST_BATCH;
    recorder->wait = MIN(2 * recorder->wait, LONGEST_WAIT_MILLISECONDS);
    vector_each (observation, &batch->observations) {
        is_due |= observation->kind != OBSERVED_SAMPLE;
        if (observation->kind == OBSERVED_MAPPING)
            recorder->wait = SHORTEST_WAIT_MILLISECONDS;
    }
    if (is_due) {
        recording_submit(&recorder->recording, TAKE(recorder->batch));
        recorder->submitted_at = clock_now();
    }
    return error;
}

static bool is_over(struct recorder *recorder)
{
    bool launcher_is_gone = recorder->watched.items[0].fd < 0;
    bool target_ended = recorder->end.is_known ||
                        (launcher_is_gone && (!recorder->live_rings ||
                                              (kill(recorder->target, 0) != 0 && errno == ESRCH)));
    if (recorder->told_to_stop || recorder->recording.failed ||
        (target_ended && (recorder->settings->follow == FOLLOW_ROOT || !recorder->live_rings)))
        return true;
    if (recorder->end.is_known && !recorder->announced_waiting &&
        clock_now() - recorder->end.time > SECOND) {
        message_note(
            "%s has ended; waiting for its descendants (Ctrl-C or SIGTERM stops collecting)",
            recorder->settings->command[0]);
        recorder->announced_waiting = true;
    }
    return false;
}

static struct error *record(struct recorder *recorder)
{
    struct error *error = NULL;
    for (bool over = false; !over && !error;) {
        wait_for_work(recorder);
        over = is_over(recorder);
        error = drain(recorder, over);
    }
    bool ended_with_target = recorder->end.is_known && recorder->settings->follow == FOLLOW_ROOT;
    uint64_t stop = ended_with_target ? recorder->end.time : clock_now();
    perf_sampler_deinit(&recorder->sampler);
    return error ?: recording_finish(&recorder->recording, &recorder->end, stop);
}

bool recorder_run(const struct settings *settings, struct new_result *result, pid_t target,
                  int channel)
{
    /* Under the launcher's name, `pkill defprof` would look like a signal to the whole job. */
    prctl(PR_SET_NAME, "dp-recorder");
    SCOPED(recorder_deinit)
    struct recorder recorder = {settings, target, .wait = SHORTEST_WAIT_MILLISECONDS};
    struct error *error = prepare(&recorder, result, channel);
    if (error) {
        message_error(error);
        return false;
    }
    channel_send(channel, (struct packet){PACKET_READY});
    if (channel_receive(channel, -1).kind != PACKET_STARTED)
        return false;
    error = record(&recorder);
    if (error) {
        message_error(error_advise(error,
                                   "the program is not affected, and what was written to %s "
                                   "before can be finalized",
                                   buffer_text(&result->path)));
        return false;
    }
    closing_print(&recorder.recording, settings, buffer_text(&result->path));
    return true;
}
