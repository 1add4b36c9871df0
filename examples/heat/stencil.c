#include "stencil.h"

#include <math.h>

static inline double mean_of_neighbours(const struct plate *plate, int row, int column)
{
    return (plate->cells[row - 1][column] + plate->cells[row + 1][column] +
            plate->cells[row][column - 1] + plate->cells[row][column + 1]) /
           4;
}

void diffuse(const struct plate *now, struct plate *next)
{
    for (int row = 1; row < SIDE - 1; row++)
        for (int column = 1; column < SIDE - 1; column++)
            next->cells[row][column] = mean_of_neighbours(now, row, column);
}

/* The call to pow is the needless cost that a profile should reveal. */
void radiate(struct plate *plate)
{
    for (int row = 1; row < SIDE - 1; row++)
        for (int column = 1; column < SIDE - 1; column++)
            plate->cells[row][column] -= 1e-14 * pow(plate->cells[row][column], 4);
}
