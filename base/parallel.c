#include "base/parallel.h"

#include <pthread.h>
#include <stdatomic.h>

#include "base/numbers.h"
#include "base/scope.h"

struct crew {
    parallel_task *run;
    void *context;
    size_t tasks;
    atomic_size_t next_task, next_worker;
    struct error *_Atomic error;
};

static void work(struct crew *crew, size_t worker)
{
    for (size_t task; !crew->error && (task = crew->next_task++) < crew->tasks;) {
        struct error *error = crew->run(crew->context, task, worker);
        if (error)
            error_discard(atomic_exchange(&crew->error, error));
    }
}

static void *work_on_thread(void *argument)
{
    struct crew *crew = argument;
    work(crew, ++crew->next_worker);
    return NULL;
}

struct error *parallel_run(size_t workers, size_t tasks, parallel_task *run, void *context)
{
    struct crew crew = {.run = run, .context = context, .tasks = tasks};
    size_t wanted = subtract_or_zero(MIN(workers, tasks), 1), started = 0;
    SCOPED(free_pointer) pthread_t *threads = calloc(wanted + 1, sizeof(*threads));
    /* Fewer threads than wanted is only slower. */
    while (threads && started < wanted &&
           pthread_create(&threads[started], NULL, work_on_thread, &crew) == 0)
        started++;
    work(&crew, 0);
    while (started)
        pthread_join(threads[--started], NULL);
    return crew.error;
}
