/* Known CPU time, which is the independent answer of most tests. */
#pragma once

#include <time.h>

/* Keeps a function whole, and a call from becoming a jump. */
#ifdef __clang__
#define FRAME __attribute__((noinline, disable_tail_calls))
#else
#define FRAME __attribute__((noipa, optimize("no-optimize-sibling-calls")))
#endif

static inline double thread_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* A macro, so that the time belongs to the function that uses it. */
#define BURN(seconds)                                                                              \
    for (double burn_until = thread_seconds() + (seconds); thread_seconds() < burn_until;)         \
        for (int burn_round = 0; burn_round < 1000000; burn_round++)                               \
    __asm__ volatile("")
