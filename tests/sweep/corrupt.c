/* Preloaded by command.py: spoils a word in the middle of long messages, which the sweep has to notice. */
#include <mpi.h>
#include <stdint.h>

int MPI_Isend(const void *buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
              MPI_Request *request)
{
    if (count > 1)
        ((uint64_t *)buf)[count / 2] ^= 1;
    return PMPI_Isend(buf, count, datatype, dest, tag, comm, request);
}
