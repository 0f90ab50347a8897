/* Stands for the MPICH that a program was linked to, and that mpiexec has to keep it from using. */
#include "tests/abi/mpich.h"

int PMPI_Init(int *argc, char ***argv)
{
    (void)argc, (void)argv;
    return ERR_OTHER;
}
int MPI_Init(int *argc, char ***argv) __attribute__((alias("PMPI_Init")));

int MPI_Finalize(void)
{
    return ERR_OTHER;
}
