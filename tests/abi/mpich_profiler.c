/* A profiler for MPICH's ABI, which leaves a mark that mpich_profiled.c looks for. */
#include "tests/abi/mpich.h"

#include <stdlib.h>

int MPI_Init(int *argc, char ***argv)
{
    setenv("PROFILER_SAW", "MPI_Init", 1);
    return PMPI_Init(argc, argv);
}
