/* The entry points of the all-to-all exchanges. */
#include "src/coll/plain.h"

static ALWAYS_INLINE int alltoall(Blocks send, Blocks receive, MPI_Comm comm, Form form)
{
    return collective_call(&(Collective){.kind = COLL_ALLTOALL, .send = send, .receive = receive}, comm,
                           form);
}

int PMPI_Alltoall(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf, int recvcount,
                  MPI_Datatype recvtype, MPI_Comm comm)
{
    return alltoall(blocks_even(sendbuf, sendcount, sendtype), blocks_even(recvbuf, recvcount, recvtype),
                    comm, form_blocking(__func__));
}
MPI_ALIAS(MPI_Alltoall);

int PMPI_Alltoall_c(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void *recvbuf,
                    MPI_Count recvcount, MPI_Datatype recvtype, MPI_Comm comm)
{
    return alltoall(blocks_even(sendbuf, sendcount, sendtype), blocks_even(recvbuf, recvcount, recvtype),
                    comm, form_blocking(__func__));
}
MPI_ALIAS(MPI_Alltoall_c);

int PMPI_Ialltoall(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf, int recvcount,
                   MPI_Datatype recvtype, MPI_Comm comm, MPI_Request *request)
{
    return alltoall(blocks_even(sendbuf, sendcount, sendtype), blocks_even(recvbuf, recvcount, recvtype),
                    comm, form_nonblocking(__func__, request));
}
MPI_ALIAS(MPI_Ialltoall);

int PMPI_Ialltoall_c(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void *recvbuf,
                     MPI_Count recvcount, MPI_Datatype recvtype, MPI_Comm comm, MPI_Request *request)
{
    return alltoall(blocks_even(sendbuf, sendcount, sendtype), blocks_even(recvbuf, recvcount, recvtype),
                    comm, form_nonblocking(__func__, request));
}
MPI_ALIAS(MPI_Ialltoall_c);

int PMPI_Alltoall_init(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
                       int recvcount, MPI_Datatype recvtype, MPI_Comm comm, MPI_Info info,
                       MPI_Request *request)
{
    return alltoall(blocks_even(sendbuf, sendcount, sendtype), blocks_even(recvbuf, recvcount, recvtype),
                    comm, form_persistent(__func__, info, request));
}
MPI_ALIAS(MPI_Alltoall_init);

int PMPI_Alltoall_init_c(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void *recvbuf,
                         MPI_Count recvcount, MPI_Datatype recvtype, MPI_Comm comm, MPI_Info info,
                         MPI_Request *request)
{
    return alltoall(blocks_even(sendbuf, sendcount, sendtype), blocks_even(recvbuf, recvcount, recvtype),
                    comm, form_persistent(__func__, info, request));
}
MPI_ALIAS(MPI_Alltoall_init_c);

int PMPI_Alltoallv(const void *sendbuf, const int sendcounts[], const int sdispls[], MPI_Datatype sendtype,
                   void *recvbuf, const int recvcounts[], const int rdispls[], MPI_Datatype recvtype,
                   MPI_Comm comm)
{
    return alltoall(blocks_varying(sendbuf, NUMBERS(sendcounts), NUMBERS(sdispls), sendtype),
                    blocks_varying(recvbuf, NUMBERS(recvcounts), NUMBERS(rdispls), recvtype), comm,
                    form_blocking(__func__));
}
MPI_ALIAS(MPI_Alltoallv);

int PMPI_Alltoallv_c(const void *sendbuf, const MPI_Count sendcounts[], const MPI_Aint sdispls[],
                     MPI_Datatype sendtype, void *recvbuf, const MPI_Count recvcounts[],
                     const MPI_Aint rdispls[], MPI_Datatype recvtype, MPI_Comm comm)
{
    return alltoall(blocks_varying(sendbuf, NUMBERS(sendcounts), NUMBERS(sdispls), sendtype),
                    blocks_varying(recvbuf, NUMBERS(recvcounts), NUMBERS(rdispls), recvtype), comm,
                    form_blocking(__func__));
}
MPI_ALIAS(MPI_Alltoallv_c);

int PMPI_Ialltoallv(const void *sendbuf, const int sendcounts[], const int sdispls[], MPI_Datatype sendtype,
                    void *recvbuf, const int recvcounts[], const int rdispls[], MPI_Datatype recvtype,
                    MPI_Comm comm, MPI_Request *request)
{
    return alltoall(blocks_varying(sendbuf, NUMBERS(sendcounts), NUMBERS(sdispls), sendtype),
                    blocks_varying(recvbuf, NUMBERS(recvcounts), NUMBERS(rdispls), recvtype), comm,
                    form_nonblocking(__func__, request));
}
MPI_ALIAS(MPI_Ialltoallv);

int PMPI_Ialltoallv_c(const void *sendbuf, const MPI_Count sendcounts[], const MPI_Aint sdispls[],
                      MPI_Datatype sendtype, void *recvbuf, const MPI_Count recvcounts[],
                      const MPI_Aint rdispls[], MPI_Datatype recvtype, MPI_Comm comm, MPI_Request *request)
{
    return alltoall(blocks_varying(sendbuf, NUMBERS(sendcounts), NUMBERS(sdispls), sendtype),
                    blocks_varying(recvbuf, NUMBERS(recvcounts), NUMBERS(rdispls), recvtype), comm,
                    form_nonblocking(__func__, request));
}
MPI_ALIAS(MPI_Ialltoallv_c);

int PMPI_Alltoallv_init(const void *sendbuf, const int sendcounts[], const int sdispls[],
                        MPI_Datatype sendtype, void *recvbuf, const int recvcounts[], const int rdispls[],
                        MPI_Datatype recvtype, MPI_Comm comm, MPI_Info info, MPI_Request *request)
{
    return alltoall(blocks_varying(sendbuf, NUMBERS(sendcounts), NUMBERS(sdispls), sendtype),
                    blocks_varying(recvbuf, NUMBERS(recvcounts), NUMBERS(rdispls), recvtype), comm,
                    form_persistent(__func__, info, request));
}
MPI_ALIAS(MPI_Alltoallv_init);

int PMPI_Alltoallv_init_c(const void *sendbuf, const MPI_Count sendcounts[], const MPI_Aint sdispls[],
                          MPI_Datatype sendtype, void *recvbuf, const MPI_Count recvcounts[],
                          const MPI_Aint rdispls[], MPI_Datatype recvtype, MPI_Comm comm, MPI_Info info,
                          MPI_Request *request)
{
    return alltoall(blocks_varying(sendbuf, NUMBERS(sendcounts), NUMBERS(sdispls), sendtype),
                    blocks_varying(recvbuf, NUMBERS(recvcounts), NUMBERS(rdispls), recvtype), comm,
                    form_persistent(__func__, info, request));
}
MPI_ALIAS(MPI_Alltoallv_init_c);

int PMPI_Alltoallw(const void *sendbuf, const int sendcounts[], const int sdispls[],
                   const MPI_Datatype sendtypes[], void *recvbuf, const int recvcounts[], const int rdispls[],
                   const MPI_Datatype recvtypes[], MPI_Comm comm)
{
    return alltoall(blocks_typed(sendbuf, NUMBERS(sendcounts), NUMBERS(sdispls), sendtypes),
                    blocks_typed(recvbuf, NUMBERS(recvcounts), NUMBERS(rdispls), recvtypes), comm,
                    form_blocking(__func__));
}
MPI_ALIAS(MPI_Alltoallw);

int PMPI_Alltoallw_c(const void *sendbuf, const MPI_Count sendcounts[], const MPI_Aint sdispls[],
                     const MPI_Datatype sendtypes[], void *recvbuf, const MPI_Count recvcounts[],
                     const MPI_Aint rdispls[], const MPI_Datatype recvtypes[], MPI_Comm comm)
{
    return alltoall(blocks_typed(sendbuf, NUMBERS(sendcounts), NUMBERS(sdispls), sendtypes),
                    blocks_typed(recvbuf, NUMBERS(recvcounts), NUMBERS(rdispls), recvtypes), comm,
                    form_blocking(__func__));
}
MPI_ALIAS(MPI_Alltoallw_c);

int PMPI_Ialltoallw(const void *sendbuf, const int sendcounts[], const int sdispls[],
                    const MPI_Datatype sendtypes[], void *recvbuf, const int recvcounts[],
                    const int rdispls[], const MPI_Datatype recvtypes[], MPI_Comm comm, MPI_Request *request)
{
    return alltoall(blocks_typed(sendbuf, NUMBERS(sendcounts), NUMBERS(sdispls), sendtypes),
                    blocks_typed(recvbuf, NUMBERS(recvcounts), NUMBERS(rdispls), recvtypes), comm,
                    form_nonblocking(__func__, request));
}
MPI_ALIAS(MPI_Ialltoallw);

int PMPI_Ialltoallw_c(const void *sendbuf, const MPI_Count sendcounts[], const MPI_Aint sdispls[],
                      const MPI_Datatype sendtypes[], void *recvbuf, const MPI_Count recvcounts[],
                      const MPI_Aint rdispls[], const MPI_Datatype recvtypes[], MPI_Comm comm,
                      MPI_Request *request)
{
    return alltoall(blocks_typed(sendbuf, NUMBERS(sendcounts), NUMBERS(sdispls), sendtypes),
                    blocks_typed(recvbuf, NUMBERS(recvcounts), NUMBERS(rdispls), recvtypes), comm,
                    form_nonblocking(__func__, request));
}
MPI_ALIAS(MPI_Ialltoallw_c);

int PMPI_Alltoallw_init(const void *sendbuf, const int sendcounts[], const int sdispls[],
                        const MPI_Datatype sendtypes[], void *recvbuf, const int recvcounts[],
                        const int rdispls[], const MPI_Datatype recvtypes[], MPI_Comm comm, MPI_Info info,
                        MPI_Request *request)
{
    return alltoall(blocks_typed(sendbuf, NUMBERS(sendcounts), NUMBERS(sdispls), sendtypes),
                    blocks_typed(recvbuf, NUMBERS(recvcounts), NUMBERS(rdispls), recvtypes), comm,
                    form_persistent(__func__, info, request));
}
MPI_ALIAS(MPI_Alltoallw_init);

int PMPI_Alltoallw_init_c(const void *sendbuf, const MPI_Count sendcounts[], const MPI_Aint sdispls[],
                          const MPI_Datatype sendtypes[], void *recvbuf, const MPI_Count recvcounts[],
                          const MPI_Aint rdispls[], const MPI_Datatype recvtypes[], MPI_Comm comm,
                          MPI_Info info, MPI_Request *request)
{
    return alltoall(blocks_typed(sendbuf, NUMBERS(sendcounts), NUMBERS(sdispls), sendtypes),
                    blocks_typed(recvbuf, NUMBERS(recvcounts), NUMBERS(rdispls), recvtypes), comm,
                    form_persistent(__func__, info, request));
}
MPI_ALIAS(MPI_Alltoallw_init_c);
