/*
 * A background thread that runs jobs in the order given and hands them back, so that the thread
 * that owns it never blocks. A zeroed worker needs no cleanup.
 */
#pragma once

#include <pthread.h>
#include <stdint.h>

#include "base/error.h"

/* The first member of the caller's own struct. */
struct job {
    struct job *next;
};

struct job_list {
    struct job *first, *last;
};

struct worker {
    void (*run)(void *context, struct job *job);
    void *context;
    bool started, stopping;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t has_work, is_idle;
    /* The running job stays first in `waiting`. */
    struct job_list waiting, done;
};

MUST_CHECK struct error *worker_init(struct worker *worker, void (*run)(void *, struct job *),
                                     void *context);
void worker_submit(struct worker *worker, struct job *job);
/* A job that has run, or NULL. */
struct job *worker_collect(struct worker *worker);
/* Waits until every job has run, or until a time on the monotonic clock; UINT64_MAX for none. */
void worker_wait(struct worker *worker, uint64_t deadline);
/* Runs the remaining jobs, ends the thread and passes every uncollected job to `release`. */
void worker_deinit(struct worker *worker, void (*release)(struct job *));
