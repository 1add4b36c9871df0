/* Gives every thread a timer for as long as it lives. */
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <threads.h>

#include "collector/runtime/runtime.h"

DECLARE_NEXT(pthread_create)
DECLARE_NEXT(thrd_create)

/* Covers the C library's frames above a thread's first function. */
#define FIRST_FRAMES (1 * KIB)
/* The kernel keeps at least this much free below the first thread's stack. */
#define KERNELS_GAP (128 * MIB)

extern void *first_stack_end __asm__("__libc_stack_end");

static pthread_key_t ending;

struct thread_start {
    void *(*posix)(void *);
    int (*standard)(void *);
    void *argument;
    uint32_t creator;
};

static void end_thread(void *unused __attribute__((unused)))
{
    sampling_end();
    blocking_release_slot();
    /* The first one stands for the process, whose end the collector watches. */
    if (session_is_active() && sampling_tid() != (uint32_t)session.pid)
        record_write(RUNTIME_THREAD_EXIT, 0, (struct bytes){0});
}

void threads_start(void)
{
    pthread_key_create(&ending, end_thread);
    uint64_t top = (uint64_t)first_stack_end + 2 * sizeof(void *);
    sampling_begin(top - KERNELS_GAP, top);
}

/* Never inlined, so that its caller can end in a jump and leave no frame on the thread's stack. */
static __attribute__((noinline)) void begin_thread(struct thread_start *start)
{
    int saved = errno;
    pthread_attr_t attributes;
    void *bottom = NULL;
    size_t size = 0;
    if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
        pthread_attr_getstack(&attributes, &bottom, &size);
        pthread_attr_destroy(&attributes);
    }
    record_write(RUNTIME_THREAD, start->creator, (struct bytes){0});
    free(start);
    pthread_setspecific(ending, &ending);
    sampling_begin((uint64_t)bottom, MIN((uint64_t)bottom + size,
                                         (uint64_t)__builtin_frame_address(0) + FIRST_FRAMES));
    errno = saved;
}

static void *run_posix(void *start)
{
    struct thread_start own = *(struct thread_start *)start;
    begin_thread(start);
    return own.posix(own.argument);
}

static int run_standard(void *start)
{
    struct thread_start own = *(struct thread_start *)start;
    begin_thread(start);
    return own.standard(own.argument);
}

/* NULL if the thread should start as it would without us. */
static struct thread_start *prepare(struct thread_start start)
{
    session_start();
    struct thread_start *copy = session_is_active() ? malloc(sizeof(*copy)) : NULL;
    start.creator = sampling_tid();
    if (copy)
        *copy = start;
    return copy;
}

EXPORTED int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                            void *(*function)(void *), void *argument)
{
    struct thread_start *start =
        prepare((struct thread_start){.posix = function, .argument = argument});
    int failure =
        next_pthread_create()(thread, attributes, start ? run_posix : function, start ?: argument);
    if (failure)
        free(start);
    return failure;
}

EXPORTED int thrd_create(thrd_t *thread, thrd_start_t function, void *argument)
{
    struct thread_start *start =
        prepare((struct thread_start){.standard = function, .argument = argument});
    int outcome = next_thrd_create()(thread, start ? run_standard : function, start ?: argument);
    if (outcome != thrd_success)
        free(start);
    return outcome;
}
