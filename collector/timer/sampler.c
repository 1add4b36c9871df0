#include "collector/timer/sampler.h"

#include <errno.h>
#include <stdio.h>
#include <sys/epoll.h>

#include "base/map.h"
#include "base/path.h"
#include "base/scope.h"
#include "collector/process_watch.h"
#include "collector/timer/image.h"
#include "collector/timer/reception.h"

/* Nothing wakes us for full memory, so drains come sooner while much is being written. */
#define SHORTEST_PATIENCE (2 * MILLISECOND)
#define LONGEST_PATIENCE (140 * MILLISECOND)
/* A program that has had large frames, or lost samples, is likely to again. */
#define WARY_PATIENCE (8 * MILLISECOND)
#define WARY_TIME (10 * SECOND)
#define COMFORTABLE_FILL (2 * MIB)
/* A child or a new program greets within this time, if it ever does. */
#define GREETING_TIME SECOND
#define LAST_GREETING_TIME (100 * MILLISECOND)

enum {
    MOST_REMEMBERED = 16384
};

/* A live process of the target. */
struct peer {
    struct process_watch watch;
    struct image image;
    /* A program that it has started, and whose runtime has not greeted; or "". */
    char expected[64];
    uint64_t expected_at;
    bool is_observed, has_ended;
};

struct timer_sampler {
    struct sampler sampler;
    struct reception reception;
    VECTOR(struct peer *) peers;
    struct map peer_by_pid;
    /* Processes that greeted lately, and before that. A parent may announce one after its end. */
    struct map greeted[2];
    /* Children that are on their way to greet keep the collection alive, for a while. */
    int64_t unmet_forks;
    uint64_t forked_at;
    /* The connection on which the starter waits; or -1. */
    int farewell;
    struct image_drain drain;
    bool has_drained;
    uint64_t wary_until;
};

static struct peer *find_peer(const struct timer_sampler *timer, uint32_t pid)
{
    uint32_t index = map_get(&timer->peer_by_pid, pid);
    return index == NO_INDEX ? NULL : timer->peers.items[index];
}

static struct error *add_peer(struct timer_sampler *timer, uint32_t pid, struct peer **peer)
{
    TRY(vector_reserve(&timer->peers, timer->peers.count + 1));
    *peer = calloc(1, sizeof(**peer));
    if (!*peer)
        return &error_no_memory;
    timer->peers.items[timer->peers.count++] = *peer;
    struct process_watch *watch = &(*peer)->watch;
    process_watch_init(watch, pid);
    if (watch->descriptor >= 0)
        epoll_ctl(timer->sampler.descriptor, EPOLL_CTL_ADD, watch->descriptor,
                  &(struct epoll_event){EPOLLIN, {*peer}});
    return map_put(&timer->peer_by_pid, pid, (uint32_t)timer->peers.count - 1);
}

static void free_peer(struct peer *peer)
{
    process_watch_deinit(&peer->watch);
    image_deinit(&peer->image);
    free(peer);
}

static struct error *observe_exec(struct timer_sampler *timer, struct peer *peer, uint64_t time,
                                  const char *name)
{
    peer->is_observed = true;
    return batch_add_with_text(timer->drain.batch,
                               (struct observation){time, .kind = OBSERVED_EXEC,
                                                    .pid = peer->watch.pid, .tid = peer->watch.pid},
                               name);
}

static struct error *add_note(struct timer_sampler *timer, const char *name, const char *reason)
{
    SCOPED(buffer_deinit) struct buffer text = {0};
    return batch_add_with_text(timer->drain.batch,
                               (struct observation){clock_now(), .kind = OBSERVED_NOTE},
                               buffer_format(&text, "%s was not sampled: %s", name, reason));
}

static struct error *give_up_on(struct timer_sampler *timer, struct peer *peer)
{
    TRY(observe_exec(timer, peer, clock_now(), peer->expected));
    TRY(add_note(
        timer, peer->expected,
        "it ignored the preloaded runtime (LD_PRELOAD), as static, setuid and 32-bit programs do, "
        "or could not reach it; the timer sampler needs that, and -sampler perf does not"));
    *peer->expected = 0;
    return NULL;
}

static bool has_greeted(const struct timer_sampler *timer, uint32_t pid)
{
    return map_get(&timer->greeted[0], pid) != NO_INDEX ||
           map_get(&timer->greeted[1], pid) != NO_INDEX;
}

static struct error *expect(struct timer_sampler *timer, const struct announcement *announcement)
{
    struct peer *peer = find_peer(timer, announcement->pid);
    if (!announcement->is_own &&
        (has_greeted(timer, announcement->pid) || (int32_t)announcement->pid <= 0))
        return NULL;
    if (!peer)
        TRY(add_peer(timer, announcement->pid, &peer));
    memcpy(peer->expected, announcement->name, sizeof(peer->expected));
    peer->expected_at = clock_now();
    return NULL;
}

static struct error *drain_image(struct timer_sampler *timer, struct peer *peer, bool is_gone)
{
    if (!image_is_open(&peer->image))
        return NULL;
    timer->drain.announcements.count = 0;
    TRY(image_drain(&peer->image, is_gone, &timer->drain));
    vector_each (announcement, &timer->drain.announcements)
        TRY(expect(timer, announcement));
    return NULL;
}

static struct error *remember(struct timer_sampler *timer, uint32_t pid)
{
    if (timer->greeted[0].count >= MOST_REMEMBERED) {
        map_deinit(&timer->greeted[1]);
        timer->greeted[1] = TAKE(timer->greeted[0]);
    }
    return map_put(&timer->greeted[0], pid, 0);
}

static struct error *welcome(struct timer_sampler *timer, struct visitor *visitor)
{
    const struct runtime_greeting *greeting = &visitor->greeting;
    struct peer *peer = find_peer(timer, visitor->pid);
    if (greeting->kind == GREETING_FAREWELL) {
        close_descriptor(&timer->farewell);
        timer->farewell = take_descriptor(&visitor->connection);
        timer->sampler.target_is_leaving = true;
        if (peer)
            peer->has_ended = true;
        return NULL;
    }
    if (!peer)
        TRY(add_peer(timer, visitor->pid, &peer));
    TRY(remember(timer, visitor->pid));
    TRY(drain_image(timer, peer, true));
    image_deinit(&peer->image);
    *peer->expected = 0;
    timer->unmet_forks -= greeting->kind == GREETING_FORK;
    SCOPED(error_clear)
    struct error *refusal = image_init(&peer->image, visitor->pid, greeting, visitor->memory);
    TRY(observe_exec(timer, peer, peer->image.start, greeting->name));
    return refusal ? add_note(timer, greeting->name, refusal->message) : NULL;
}

static struct error *welcome_all(struct timer_sampler *timer)
{
    for (struct visitor visitor; reception_next(&timer->reception, &visitor);) {
        struct error *error = welcome(timer, &visitor);
        close_descriptor(&visitor.connection);
        close_descriptor(&visitor.memory);
        TRY(error);
    }
    return NULL;
}

static void notice_ends(struct timer_sampler *timer)
{
    struct epoll_event ready[256];
    int count = epoll_wait(timer->sampler.descriptor, ready, COUNT_OF(ready), 0);
    for (int index = 0; index < count; index++)
        if (ready[index].data.ptr)
            ((struct peer *)ready[index].data.ptr)->has_ended = true;
    vector_each (peer, &timer->peers)
        if ((*peer)->watch.descriptor < 0)
            (*peer)->has_ended |= process_watch_has_ended(&(*peer)->watch);
}

static struct error *remove_peer(struct timer_sampler *timer, size_t index)
{
    struct peer *peer = *vector_at(&timer->peers, index), *moved = *vector_last(&timer->peers);
    if (peer->is_observed)
        TRY(batch_add(timer->drain.batch, (struct observation){clock_now(), .kind = OBSERVED_END,
                                                               .pid = peer->watch.pid}));
    TRY(map_put(&timer->peer_by_pid, moved->watch.pid, (uint32_t)index));
    map_remove(&timer->peer_by_pid, peer->watch.pid);
    timer->peers.items[index] = moved;
    timer->peers.count--;
    free_peer(peer);
    return NULL;
}

static struct error *review_peers(struct timer_sampler *timer)
{
    uint64_t now = clock_now();
    for (size_t index = timer->peers.count; index-- > 0;) {
        struct peer *peer = *vector_at(&timer->peers, index);
        /* One that is slow to load still greets later, so it is only shown as a process for now. */
        bool is_overdue = *peer->expected && now - peer->expected_at > GREETING_TIME;
        if (*peer->expected && (peer->has_ended || (is_overdue && timer->drain.request->is_last)))
            TRY(give_up_on(timer, peer));
        else if (is_overdue && !peer->is_observed)
            TRY(observe_exec(timer, peer, now, peer->expected));
        if (peer->has_ended)
            TRY(remove_peer(timer, index));
    }
    timer->unmet_forks += timer->drain.new_forks;
    timer->forked_at = TAKE(timer->drain.new_forks) > 0 ? now : timer->forked_at;
    if (now - timer->forked_at > GREETING_TIME)
        timer->unmet_forks = 0;
    timer->sampler.has_tasks = timer->peers.count || timer->unmet_forks > 0;
    return NULL;
}

/* A child that was forked just before the end has to be met, to be named as left running. */
static struct error *await_children(struct timer_sampler *timer)
{
    uint64_t deadline = clock_now() + LAST_GREETING_TIME;
    while (timer->unmet_forks > 0 && clock_now() < deadline) {
        nanosleep(&(struct timespec){.tv_nsec = MILLISECOND}, NULL);
        TRY(welcome_all(timer));
    }
    return NULL;
}

static void adapt_patience(struct timer_sampler *timer, bool lost_samples)
{
    uint64_t *patience = &timer->sampler.patience;
    size_t fullest = TAKE(timer->drain.fullest);
    if (fullest > 2 * COMFORTABLE_FILL || lost_samples)
        timer->wary_until = clock_now() + WARY_TIME;
    uint64_t longest = clock_now() < timer->wary_until ? WARY_PATIENCE : LONGEST_PATIENCE;
    *patience =
        fullest > COMFORTABLE_FILL / 2 ? *patience * COMFORTABLE_FILL / fullest : 2 * *patience;
    *patience =
        timer->farewell >= 0 ? SHORTEST_PATIENCE : MIN(MAX(*patience, SHORTEST_PATIENCE), longest);
}

static struct error *drain(struct sampler *sampler, const struct drain_request *request,
                           struct batch *batch)
{
    struct timer_sampler *timer = (struct timer_sampler *)sampler;
    size_t first = batch->observations.count;
    uint64_t lost = batch->lost_samples;
    timer->drain.request = request;
    timer->drain.batch = batch;
    if (!request->is_last)
        close_descriptor(&timer->farewell);
    /* The launched process has to be the first that is seen, whether or not it greets. */
    if (!timer->has_drained && timer->peers.count)
        TRY(observe_exec(timer, timer->peers.items[0], 0, timer->peers.items[0]->expected));
    timer->has_drained = true;
    /* In this order, all that a process sent before it ended is in hand when it is dropped. */
    notice_ends(timer);
    TRY(welcome_all(timer));
    for (size_t index = 0; index < timer->peers.count; index++)
        TRY(drain_image(timer, timer->peers.items[index], timer->peers.items[index]->has_ended));
    TRY(review_peers(timer));
    if (request->is_last)
        TRY(await_children(timer));
    adapt_patience(timer, batch->lost_samples > lost);
    batch_settle(batch, first);
    return NULL;
}

static struct error *add_wait_stack(const struct sampler *sampler, struct task task,
                                    struct batch *batch, bool *found)
{
    const struct peer *peer = find_peer((const struct timer_sampler *)sampler, task.pid);
    *found = false;
    return peer ? image_add_wait_stack(&peer->image, task.tid, batch, found) : NULL;
}

static void stop(struct sampler *sampler)
{
    struct timer_sampler *timer = (struct timer_sampler *)sampler;
    reception_deinit(&timer->reception);
    while (timer->peers.count) {
        struct peer *peer = timer->peers.items[--timer->peers.count];
        if (image_is_open(&peer->image))
            peer->image.reader.shared->is_stopped = true;
        free_peer(peer);
    }
}

static void release(struct sampler *sampler)
{
    struct timer_sampler *timer = (struct timer_sampler *)sampler;
    close_descriptor(&timer->farewell);
    vector_deinit(&timer->peers);
    vector_deinit(&timer->drain.announcements);
    map_deinit(&timer->peer_by_pid);
    map_deinit(&timer->greeted[0]);
    map_deinit(&timer->greeted[1]);
    free(timer);
}

struct error *timer_sampler_open(const struct settings *settings, uint32_t target,
                                 struct sampler **opened)
{
    struct timer_sampler *timer = malloc(sizeof(*timer));
    if (!timer)
        return &error_no_memory;
    *timer = (struct timer_sampler){
        {drain, stop, release, add_wait_stack, "timer",
         settings->stack_size ?: RUNTIME_LARGEST_STACK, .sees_kernel = true,
         .descriptor = epoll_create1(EPOLL_CLOEXEC), .patience = SHORTEST_PATIENCE,
         .has_tasks = true},
        .reception = {-1, -1},
        .farewell = -1,
        .drain = {.period = settings_period(settings)},
    };
    *opened = &timer->sampler;
    if (timer->sampler.descriptor < 0)
        return error_system(errno, "cannot watch the target");
    struct announcement announcement = {target, true};
    snprintf(announcement.name, sizeof(announcement.name), "%s",
             path_base(settings_program(settings)));
    return reception_init(&timer->reception, settings, &timer->sampler)
               ?: expect(timer, &announcement);
}
