/* Runs numbered tasks on a few threads. */
#pragma once

#include <stddef.h>

#include "base/error.h"

/* No two tasks with the same `worker` run at once. The calling thread is worker 0. */
typedef struct error *parallel_task(void *context, size_t task, size_t worker);

/* Starts the tasks in order, and no more of them after an error, which is returned. */
MUST_CHECK struct error *parallel_run(size_t workers, size_t tasks, parallel_task *run,
                                      void *context);
