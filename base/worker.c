#include "base/worker.h"

#include "base/clock.h"

/* A small stack keeps the address space modest under `ulimit -v`. */
enum {
    STACK_SIZE = 1 << 20
};

static void push(struct job_list *list, struct job *job)
{
    job->next = NULL;
    *(list->first ? &list->last->next : &list->first) = job;
    list->last = job;
}

static struct job *pop(struct job_list *list)
{
    struct job *job = list->first;
    if (job)
        list->first = job->next;
    return job;
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    pthread_mutex_lock(&worker->lock);
    while (worker->waiting.first || !worker->stopping) {
        struct job *job = worker->waiting.first;
        if (!job) {
            pthread_cond_broadcast(&worker->is_idle);
            pthread_cond_wait(&worker->has_work, &worker->lock);
            continue;
        }
        pthread_mutex_unlock(&worker->lock);
        worker->run(worker->context, job);
        pthread_mutex_lock(&worker->lock);
        pop(&worker->waiting);
        push(&worker->done, job);
    }
    pthread_mutex_unlock(&worker->lock);
    return NULL;
}

struct error *worker_init(struct worker *worker, void (*run)(void *, struct job *), void *context)
{
    *worker = (struct worker){.run = run, .context = context};
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&worker->is_idle, &monotonic);
    pthread_condattr_destroy(&monotonic);
    pthread_cond_init(&worker->has_work, NULL);
    pthread_mutex_init(&worker->lock, NULL);

    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    int failure = pthread_create(&worker->thread, &attributes, work, worker);
    pthread_attr_destroy(&attributes);
    worker->started = !failure;
    return failure ? error_system(failure, "cannot start a thread") : NULL;
}

void worker_submit(struct worker *worker, struct job *job)
{
    pthread_mutex_lock(&worker->lock);
    push(&worker->waiting, job);
    pthread_mutex_unlock(&worker->lock);
    pthread_cond_signal(&worker->has_work);
}

struct job *worker_collect(struct worker *worker)
{
    pthread_mutex_lock(&worker->lock);
    struct job *job = pop(&worker->done);
    pthread_mutex_unlock(&worker->lock);
    return job;
}

void worker_wait(struct worker *worker, uint64_t deadline)
{
    struct timespec until = {(time_t)(deadline / SECOND), (long)(deadline % SECOND)};
    pthread_mutex_lock(&worker->lock);
    while (worker->waiting.first &&
           pthread_cond_timedwait(&worker->is_idle, &worker->lock, &until) == 0)
        continue;
    pthread_mutex_unlock(&worker->lock);
}

void worker_deinit(struct worker *worker, void (*release)(struct job *))
{
    if (!worker->started)
        return;
    pthread_mutex_lock(&worker->lock);
    worker->stopping = true;
    pthread_mutex_unlock(&worker->lock);
    pthread_cond_signal(&worker->has_work);
    pthread_join(worker->thread, NULL);
    for (struct job *job; (job = pop(&worker->done));)
        release(job);
    pthread_cond_destroy(&worker->has_work);
    pthread_cond_destroy(&worker->is_idle);
    pthread_mutex_destroy(&worker->lock);
    worker->started = false;
}
