/* Known CPU time, which is the independent answer of most tests. */
#pragma once

#include <time.h>

/* Keeps a function whole, and a call from becoming a jump. */
#ifdef __clang__
#define FRAME __attribute__((noinline, disable_tail_calls))
#else
#define FRAME __attribute__((noipa, optimize("no-optimize-sibling-calls")))
#endif

static inline double seconds_on(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static inline double thread_seconds(void)
{
    return seconds_on(CLOCK_THREAD_CPUTIME_ID);
}

/*
 * Repeats a statement for that much CPU time. It reads the thread's clock seldom, since the
 * scheduler takes that as a chance to switch: a thread that shares its CPU would then run between
 * the kernel's ticks, where the timer sampler does not see it.
 */
#define REPEAT_FOR(seconds)                                                                        \
    for (double burn_until = thread_seconds() + (seconds); thread_seconds() < burn_until;)         \
        for (double burn_end = seconds_on(CLOCK_MONOTONIC) + burn_until - thread_seconds();        \
             seconds_on(CLOCK_MONOTONIC) < burn_end;)

/* A macro, so that the time belongs to the function that uses it. */
#define BURN(seconds)                                                                              \
    REPEAT_FOR (seconds)                                                                           \
        for (int burn_round = 0; burn_round < 1000000; burn_round++)                               \
    __asm__ volatile("")
