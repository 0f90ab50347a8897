/* Preloaded by command.py: spoils a word in the middle of longer messages and blocks, which the sweep has to
 * notice. */
#include <mpi.h>
#include <stdint.h>

static void spoil(const void *buf, int count, MPI_Datatype datatype)
{
    if (count > 1 || datatype != MPI_UINT64_T)
        ((uint64_t *)buf)[count / 2] ^= 1;
}

int MPI_Alltoall(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf, int recvcount,
                 MPI_Datatype recvtype, MPI_Comm comm)
{
    spoil(sendbuf, sendcount, sendtype);
    return PMPI_Alltoall(sendbuf, sendcount, sendtype, recvbuf, recvcount, recvtype, comm);
}

int MPI_Put(const void *origin_addr, int origin_count, MPI_Datatype origin_datatype, int target_rank,
            MPI_Aint target_disp, int target_count, MPI_Datatype target_datatype, MPI_Win win)
{
    spoil(origin_addr, origin_count, origin_datatype);
    return PMPI_Put(origin_addr, origin_count, origin_datatype, target_rank, target_disp, target_count,
                    target_datatype, win);
}

int MPI_Isend(const void *buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
              MPI_Request *request)
{
    spoil(buf, count, datatype);
    return PMPI_Isend(buf, count, datatype, dest, tag, comm, request);
}
