/* Functions that compilers cut into pieces or give several names. */
#include <stdio.h>
#include <stdlib.h>

#include "burn.h"

int public_name(int value);
int split_in_two(int value);

static __attribute__((noinline, used)) int internal_name_of_it(int value)
{
    return value * 77 + rand();
}

int public_name(int value) __attribute__((alias("internal_name_of_it")));

static __attribute__((cold, noinline)) void complain(int value)
{
    printf("odd: %d\n", value);
}

__attribute__((noinline)) int split_in_two(int value)
{
    if (value == 12345) {
        complain(value);
        complain(value + 1);
        return rand() + 3;
    }
    return value + rand();
}

static __attribute__((noinline)) int specialized(int value, int always_seven)
{
    return value * always_seven + rand();
}

static FRAME void parallel_work(void)
{
#pragma omp parallel num_threads(2)
    BURN(0.1);
}

FRAME int main(int count, char **arguments __attribute__((unused)))
{
    parallel_work();
    return public_name(count) + split_in_two(count) + specialized(count, 7) == 1;
}
