/* Spends 3 parts of its time in heavy, 1 in light and 1 in inlined. The argument is one part. */
#include <stdlib.h>

#include "burn.h"

#ifndef HEAVY
#define HEAVY heavy
#endif
#ifndef HEAVY_PARTS
#define HEAVY_PARTS 3
#endif

static FRAME void HEAVY(double part)
{
    BURN(HEAVY_PARTS * part); /* the line of heavy */
}

static FRAME void light(double part)
{
    BURN(part);
}

static inline __attribute__((always_inline)) void inlined(double part)
{
    BURN(part);
}

static FRAME void outer(double part)
{
    HEAVY(part);
    light(part);
    inlined(part); /* the call of inlined */
}

FRAME int main(int count, char **arguments)
{
    outer(count > 1 ? strtod(arguments[1], NULL) : 0.03);
#ifdef OTHER_CODE
    return count > OTHER_CODE;
#else
    return count > 9;
#endif
}
