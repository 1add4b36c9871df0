/* Waits in several ways, and prints for how long each lasted. An interrupted call is a failure. */
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "burn.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static FRAME int sleeper(void)
{
    return usleep(600000);
}

static FRAME int poller(void)
{
    return poll(NULL, 0, 300);
}

static FRAME int napper(void)
{
    int failures = 0;
    for (int nap = 0; nap < 500; nap++)
        failures += usleep(1000) != 0;
    return failures;
}

static FRAME int locker(void)
{
    return pthread_mutex_lock(&lock);
}

static FRAME int worker(void)
{
    BURN(0.1);
    return 0;
}

static FRAME void measure(const char *name, int (*function)(void))
{
    double start = seconds_on(CLOCK_MONOTONIC);
    if (function() != 0)
        exit(1);
    printf("%s %f\n", name, seconds_on(CLOCK_MONOTONIC) - start);
}

static void *contend(void *unused)
{
    pthread_setname_np(pthread_self(), "contender");
    measure("locker", locker);
    return unused;
}

FRAME int main(void)
{
    pthread_t thread;
    pthread_mutex_lock(&lock);
    pthread_create(&thread, NULL, contend, NULL);
    measure("sleeper", sleeper);
    measure("poller", poller);
    pthread_mutex_unlock(&lock);
    pthread_join(thread, NULL);
    measure("worker", worker);
    measure("napper", napper);
    return 0;
}
