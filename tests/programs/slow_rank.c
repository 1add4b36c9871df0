/* Rank 1 has three times the work of the others, which wait for it in a barrier. */
#include <mpi.h>

#include "burn.h"

static FRAME void solve(double seconds)
{
    BURN(seconds);
}

int main(int count, char **arguments)
{
    int rank;
    MPI_Init(&count, &arguments);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    solve(rank == 1 ? 0.6 : 0.2);
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}
