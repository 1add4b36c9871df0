/* Reads a cached file in blocks of 4 KiB, or enters a region, with some work in between. Prints the
 * nanoseconds a round. */
#include <defprof/annotate.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
    BLOCKS = 256
};

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

/* Work that lasts a fixed time, so that the machine's changing speed does not drown what is added
 * to it. */
static void work(double nanoseconds)
{
    for (double until = now() + nanoseconds; now() < until;)
        continue;
}

int main(int count, char **arguments)
{
    static char block[4096];
    int file = open("data", O_RDONLY);
    if (count != 4 || file < 0)
        return 2;
    long rounds = atol(arguments[2]);
    double between = atof(arguments[3]), start = now();
    int reads = strcmp(arguments[1], "read") == 0;
    for (long round = 0; round < rounds && !reads; round++) {
        DEFPROF_REGION("round");
        if (between > 0)
            work(between);
    }
    for (long round = 0; round < rounds && reads; round++) {
        if (pread(file, block, sizeof(block), round % BLOCKS * (off_t)sizeof(block)) !=
            sizeof(block))
            return 1;
        work(between);
    }
    double end = now();
    printf("%f %f\n", (end - start) / (double)rounds, end);
    return 0;
}
