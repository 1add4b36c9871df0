/* A small simulation for scripts/demo to profile. */
#include <stdio.h>

#include "stencil.h"

enum {
    STEPS = 4000,
    STEPS_BETWEEN_LOSSES = 10
};

static struct plate plates[2];

int main(void)
{
    for (int row = 0; row < SIDE; row++)
        for (int column = 0; column < SIDE; column++)
            plates[0].cells[row][column] = plates[1].cells[row][column] = row ? 300 : 1000;
    for (int step = 0; step < STEPS; step++) {
        diffuse(&plates[step % 2], &plates[1 - step % 2]);
        if (step % STEPS_BETWEEN_LOSSES == 0)
            radiate(&plates[1 - step % 2]);
    }
    printf("%.1f K near the hot edge\n", plates[0].cells[10][SIDE / 2]);
    return 0;
}
