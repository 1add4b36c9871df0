/* A small exported function, followed by a hot static one. */
#include "burn.h"

#ifndef HOT
#define HOT hidden_hot
#endif

void entry(double seconds);
static void HOT(double seconds);

FRAME void entry(double seconds)
{
    HOT(seconds);
}

static FRAME void HOT(double seconds)
{
    BURN(seconds);
}
