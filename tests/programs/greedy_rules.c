/*
 * `greedy` has an unwind rule that would make libdw allocate tens of megabytes: with REMEMBERS by
 * remembering many states, and otherwise by naming register 2097152.
 */
#include "burn.h"

static FRAME void greedy(double seconds)
{
#ifdef REMEMBERS
    __asm__ volatile(".cfi_undefined 500\n.rept 4000\n.cfi_escape 0x0a\n.endr");
#else
    __asm__ volatile(".cfi_escape 0x07, 0x80, 0x80, 0x80, 0x01");
#endif
    BURN(seconds);
}

static FRAME void modest(double seconds)
{
    BURN(seconds);
}

FRAME int main(int count, char **arguments __attribute__((unused)))
{
    greedy(0.05);
    modest(0.05);
    return count > 9;
}
