/* The entry points of the neighbourhood collectives. */
#include "src/coll/forms.h"
#include "src/topo/topology.h"

static int enter(CollKind kind, Blocks send, Blocks receive, MPI_Comm handle, Form form)
{
    Comm *comm;
    const int error = comm_check(handle, &comm);
    const Topology *topology = error ? NULL : topology_of(comm);
    if (!topology)
        return comm_raise(
            comm,
            error ? error
                  : error_new(MPI_ERR_TOPOLOGY, "comm has no topology, so its ranks have no neighbours"),
            form.function);
    Collective call = {.kind = kind, .send = send, .receive = receive, .neighbors = &topology->neighbors};
    return collective_enter(&call, handle, form);
}

static int allgather(Blocks send, Blocks receive, MPI_Comm comm, Form form)
{
    return enter(COLL_NEIGHBOR_ALLGATHER, send, receive, comm, form);
}

static int alltoall(Blocks send, Blocks receive, MPI_Comm comm, Form form)
{
    return enter(COLL_NEIGHBOR_ALLTOALL, send, receive, comm, form);
}

int PMPI_Neighbor_allgather(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
                            int recvcount, MPI_Datatype recvtype, MPI_Comm comm)
{
    return allgather(blocks_even(sendbuf, sendcount, sendtype), blocks_even(recvbuf, recvcount, recvtype),
                     comm, form_blocking(__func__));
}
MPI_ALIAS(MPI_Neighbor_allgather);

int PMPI_Neighbor_allgather_c(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void *recvbuf,
                              MPI_Count recvcount, MPI_Datatype recvtype, MPI_Comm comm)
{
    return allgather(blocks_even(sendbuf, sendcount, sendtype), blocks_even(recvbuf, recvcount, recvtype),
                     comm, form_blocking(__func__));
}
MPI_ALIAS(MPI_Neighbor_allgather_c);

int PMPI_Ineighbor_allgather(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
                             int recvcount, MPI_Datatype recvtype, MPI_Comm comm, MPI_Request *request)
{
    return allgather(blocks_even(sendbuf, sendcount, sendtype), blocks_even(recvbuf, recvcount, recvtype),
                     comm, form_nonblocking(__func__, request));
}
MPI_ALIAS(MPI_Ineighbor_allgather);

int PMPI_Ineighbor_allgather_c(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void *recvbuf,
                               MPI_Count recvcount, MPI_Datatype recvtype, MPI_Comm comm,
                               MPI_Request *request)
{
    return allgather(blocks_even(sendbuf, sendcount, sendtype), blocks_even(recvbuf, recvcount, recvtype),
                     comm, form_nonblocking(__func__, request));
}
MPI_ALIAS(MPI_Ineighbor_allgather_c);

int PMPI_Neighbor_allgather_init(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
                                 int recvcount, MPI_Datatype recvtype, MPI_Comm comm, MPI_Info info,
                                 MPI_Request *request)
{
    return allgather(blocks_even(sendbuf, sendcount, sendtype), blocks_even(recvbuf, recvcount, recvtype),
                     comm, form_persistent(__func__, info, request));
}
MPI_ALIAS(MPI_Neighbor_allgather_init);

int PMPI_Neighbor_allgather_init_c(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype,
                                   void *recvbuf, MPI_Count recvcount, MPI_Datatype recvtype, MPI_Comm comm,
                                   MPI_Info info, MPI_Request *request)
{
    return allgather(blocks_even(sendbuf, sendcount, sendtype), blocks_even(recvbuf, recvcount, recvtype),
                     comm, form_persistent(__func__, info, request));
}
MPI_ALIAS(MPI_Neighbor_allgather_init_c);

int PMPI_Neighbor_allgatherv(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
                             const int recvcounts[], const int displs[], MPI_Datatype recvtype, MPI_Comm comm)
{
    return allgather(blocks_even(sendbuf, sendcount, sendtype),
                     blocks_varying(recvbuf, NUMBERS(recvcounts), NUMBERS(displs), recvtype), comm,
                     form_blocking(__func__));
}
MPI_ALIAS(MPI_Neighbor_allgatherv);

int PMPI_Neighbor_allgatherv_c(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void *recvbuf,
                               const MPI_Count recvcounts[], const MPI_Aint displs[], MPI_Datatype recvtype,
                               MPI_Comm comm)
{
    return allgather(blocks_even(sendbuf, sendcount, sendtype),
                     blocks_varying(recvbuf, NUMBERS(recvcounts), NUMBERS(displs), recvtype), comm,
                     form_blocking(__func__));
}
MPI_ALIAS(MPI_Neighbor_allgatherv_c);

int PMPI_Ineighbor_allgatherv(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
                              const int recvcounts[], const int displs[], MPI_Datatype recvtype,
                              MPI_Comm comm, MPI_Request *request)
{
    return allgather(blocks_even(sendbuf, sendcount, sendtype),
                     blocks_varying(recvbuf, NUMBERS(recvcounts), NUMBERS(displs), recvtype), comm,
                     form_nonblocking(__func__, request));
}
MPI_ALIAS(MPI_Ineighbor_allgatherv);

int PMPI_Ineighbor_allgatherv_c(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype,
                                void *recvbuf, const MPI_Count recvcounts[], const MPI_Aint displs[],
                                MPI_Datatype recvtype, MPI_Comm comm, MPI_Request *request)
{
    return allgather(blocks_even(sendbuf, sendcount, sendtype),
                     blocks_varying(recvbuf, NUMBERS(recvcounts), NUMBERS(displs), recvtype), comm,
                     form_nonblocking(__func__, request));
}
MPI_ALIAS(MPI_Ineighbor_allgatherv_c);

int PMPI_Neighbor_allgatherv_init(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
                                  const int recvcounts[], const int displs[], MPI_Datatype recvtype,
                                  MPI_Comm comm, MPI_Info info, MPI_Request *request)
{
    return allgather(blocks_even(sendbuf, sendcount, sendtype),
                     blocks_varying(recvbuf, NUMBERS(recvcounts), NUMBERS(displs), recvtype), comm,
                     form_persistent(__func__, info, request));
}
MPI_ALIAS(MPI_Neighbor_allgatherv_init);

int PMPI_Neighbor_allgatherv_init_c(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype,
                                    void *recvbuf, const MPI_Count recvcounts[], const MPI_Aint displs[],
                                    MPI_Datatype recvtype, MPI_Comm comm, MPI_Info info, MPI_Request *request)
{
    return allgather(blocks_even(sendbuf, sendcount, sendtype),
                     blocks_varying(recvbuf, NUMBERS(recvcounts), NUMBERS(displs), recvtype), comm,
                     form_persistent(__func__, info, request));
}
MPI_ALIAS(MPI_Neighbor_allgatherv_init_c);

int PMPI_Neighbor_alltoall(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
                           int recvcount, MPI_Datatype recvtype, MPI_Comm comm)
{
    return alltoall(blocks_even(sendbuf, sendcount, sendtype), blocks_even(recvbuf, recvcount, recvtype),
                    comm, form_blocking(__func__));
}
MPI_ALIAS(MPI_Neighbor_alltoall);

int PMPI_Neighbor_alltoall_c(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void *recvbuf,
                             MPI_Count recvcount, MPI_Datatype recvtype, MPI_Comm comm)
{
    return alltoall(blocks_even(sendbuf, sendcount, sendtype), blocks_even(recvbuf, recvcount, recvtype),
                    comm, form_blocking(__func__));
}
MPI_ALIAS(MPI_Neighbor_alltoall_c);

int PMPI_Ineighbor_alltoall(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
                            int recvcount, MPI_Datatype recvtype, MPI_Comm comm, MPI_Request *request)
{
    return alltoall(blocks_even(sendbuf, sendcount, sendtype), blocks_even(recvbuf, recvcount, recvtype),
                    comm, form_nonblocking(__func__, request));
}
MPI_ALIAS(MPI_Ineighbor_alltoall);

int PMPI_Ineighbor_alltoall_c(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void *recvbuf,
                              MPI_Count recvcount, MPI_Datatype recvtype, MPI_Comm comm, MPI_Request *request)
{
    return alltoall(blocks_even(sendbuf, sendcount, sendtype), blocks_even(recvbuf, recvcount, recvtype),
                    comm, form_nonblocking(__func__, request));
}
MPI_ALIAS(MPI_Ineighbor_alltoall_c);

int PMPI_Neighbor_alltoall_init(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
                                int recvcount, MPI_Datatype recvtype, MPI_Comm comm, MPI_Info info,
                                MPI_Request *request)
{
    return alltoall(blocks_even(sendbuf, sendcount, sendtype), blocks_even(recvbuf, recvcount, recvtype),
                    comm, form_persistent(__func__, info, request));
}
MPI_ALIAS(MPI_Neighbor_alltoall_init);

int PMPI_Neighbor_alltoall_init_c(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype,
                                  void *recvbuf, MPI_Count recvcount, MPI_Datatype recvtype, MPI_Comm comm,
                                  MPI_Info info, MPI_Request *request)
{
    return alltoall(blocks_even(sendbuf, sendcount, sendtype), blocks_even(recvbuf, recvcount, recvtype),
                    comm, form_persistent(__func__, info, request));
}
MPI_ALIAS(MPI_Neighbor_alltoall_init_c);

int PMPI_Neighbor_alltoallv(const void *sendbuf, const int sendcounts[], const int sdispls[],
                            MPI_Datatype sendtype, void *recvbuf, const int recvcounts[], const int rdispls[],
                            MPI_Datatype recvtype, MPI_Comm comm)
{
    return alltoall(blocks_varying(sendbuf, NUMBERS(sendcounts), NUMBERS(sdispls), sendtype),
                    blocks_varying(recvbuf, NUMBERS(recvcounts), NUMBERS(rdispls), recvtype), comm,
                    form_blocking(__func__));
}
MPI_ALIAS(MPI_Neighbor_alltoallv);

int PMPI_Neighbor_alltoallv_c(const void *sendbuf, const MPI_Count sendcounts[], const MPI_Aint sdispls[],
                              MPI_Datatype sendtype, void *recvbuf, const MPI_Count recvcounts[],
                              const MPI_Aint rdispls[], MPI_Datatype recvtype, MPI_Comm comm)
{
    return alltoall(blocks_varying(sendbuf, NUMBERS(sendcounts), NUMBERS(sdispls), sendtype),
                    blocks_varying(recvbuf, NUMBERS(recvcounts), NUMBERS(rdispls), recvtype), comm,
                    form_blocking(__func__));
}
MPI_ALIAS(MPI_Neighbor_alltoallv_c);

int PMPI_Ineighbor_alltoallv(const void *sendbuf, const int sendcounts[], const int sdispls[],
                             MPI_Datatype sendtype, void *recvbuf, const int recvcounts[],
                             const int rdispls[], MPI_Datatype recvtype, MPI_Comm comm, MPI_Request *request)
{
    return alltoall(blocks_varying(sendbuf, NUMBERS(sendcounts), NUMBERS(sdispls), sendtype),
                    blocks_varying(recvbuf, NUMBERS(recvcounts), NUMBERS(rdispls), recvtype), comm,
                    form_nonblocking(__func__, request));
}
MPI_ALIAS(MPI_Ineighbor_alltoallv);

int PMPI_Ineighbor_alltoallv_c(const void *sendbuf, const MPI_Count sendcounts[], const MPI_Aint sdispls[],
                               MPI_Datatype sendtype, void *recvbuf, const MPI_Count recvcounts[],
                               const MPI_Aint rdispls[], MPI_Datatype recvtype, MPI_Comm comm,
                               MPI_Request *request)
{
    return alltoall(blocks_varying(sendbuf, NUMBERS(sendcounts), NUMBERS(sdispls), sendtype),
                    blocks_varying(recvbuf, NUMBERS(recvcounts), NUMBERS(rdispls), recvtype), comm,
                    form_nonblocking(__func__, request));
}
MPI_ALIAS(MPI_Ineighbor_alltoallv_c);

int PMPI_Neighbor_alltoallv_init(const void *sendbuf, const int sendcounts[], const int sdispls[],
                                 MPI_Datatype sendtype, void *recvbuf, const int recvcounts[],
                                 const int rdispls[], MPI_Datatype recvtype, MPI_Comm comm, MPI_Info info,
                                 MPI_Request *request)
{
    return alltoall(blocks_varying(sendbuf, NUMBERS(sendcounts), NUMBERS(sdispls), sendtype),
                    blocks_varying(recvbuf, NUMBERS(recvcounts), NUMBERS(rdispls), recvtype), comm,
                    form_persistent(__func__, info, request));
}
MPI_ALIAS(MPI_Neighbor_alltoallv_init);

int PMPI_Neighbor_alltoallv_init_c(const void *sendbuf, const MPI_Count sendcounts[],
                                   const MPI_Aint sdispls[], MPI_Datatype sendtype, void *recvbuf,
                                   const MPI_Count recvcounts[], const MPI_Aint rdispls[],
                                   MPI_Datatype recvtype, MPI_Comm comm, MPI_Info info, MPI_Request *request)
{
    return alltoall(blocks_varying(sendbuf, NUMBERS(sendcounts), NUMBERS(sdispls), sendtype),
                    blocks_varying(recvbuf, NUMBERS(recvcounts), NUMBERS(rdispls), recvtype), comm,
                    form_persistent(__func__, info, request));
}
MPI_ALIAS(MPI_Neighbor_alltoallv_init_c);

int PMPI_Neighbor_alltoallw(const void *sendbuf, const int sendcounts[], const MPI_Aint sdispls[],
                            const MPI_Datatype sendtypes[], void *recvbuf, const int recvcounts[],
                            const MPI_Aint rdispls[], const MPI_Datatype recvtypes[], MPI_Comm comm)
{
    return alltoall(blocks_typed(sendbuf, NUMBERS(sendcounts), NUMBERS(sdispls), sendtypes),
                    blocks_typed(recvbuf, NUMBERS(recvcounts), NUMBERS(rdispls), recvtypes), comm,
                    form_blocking(__func__));
}
MPI_ALIAS(MPI_Neighbor_alltoallw);

int PMPI_Neighbor_alltoallw_c(const void *sendbuf, const MPI_Count sendcounts[], const MPI_Aint sdispls[],
                              const MPI_Datatype sendtypes[], void *recvbuf, const MPI_Count recvcounts[],
                              const MPI_Aint rdispls[], const MPI_Datatype recvtypes[], MPI_Comm comm)
{
    return alltoall(blocks_typed(sendbuf, NUMBERS(sendcounts), NUMBERS(sdispls), sendtypes),
                    blocks_typed(recvbuf, NUMBERS(recvcounts), NUMBERS(rdispls), recvtypes), comm,
                    form_blocking(__func__));
}
MPI_ALIAS(MPI_Neighbor_alltoallw_c);

int PMPI_Ineighbor_alltoallw(const void *sendbuf, const int sendcounts[], const MPI_Aint sdispls[],
                             const MPI_Datatype sendtypes[], void *recvbuf, const int recvcounts[],
                             const MPI_Aint rdispls[], const MPI_Datatype recvtypes[], MPI_Comm comm,
                             MPI_Request *request)
{
    return alltoall(blocks_typed(sendbuf, NUMBERS(sendcounts), NUMBERS(sdispls), sendtypes),
                    blocks_typed(recvbuf, NUMBERS(recvcounts), NUMBERS(rdispls), recvtypes), comm,
                    form_nonblocking(__func__, request));
}
MPI_ALIAS(MPI_Ineighbor_alltoallw);

int PMPI_Ineighbor_alltoallw_c(const void *sendbuf, const MPI_Count sendcounts[], const MPI_Aint sdispls[],
                               const MPI_Datatype sendtypes[], void *recvbuf, const MPI_Count recvcounts[],
                               const MPI_Aint rdispls[], const MPI_Datatype recvtypes[], MPI_Comm comm,
                               MPI_Request *request)
{
    return alltoall(blocks_typed(sendbuf, NUMBERS(sendcounts), NUMBERS(sdispls), sendtypes),
                    blocks_typed(recvbuf, NUMBERS(recvcounts), NUMBERS(rdispls), recvtypes), comm,
                    form_nonblocking(__func__, request));
}
MPI_ALIAS(MPI_Ineighbor_alltoallw_c);

int PMPI_Neighbor_alltoallw_init(const void *sendbuf, const int sendcounts[], const MPI_Aint sdispls[],
                                 const MPI_Datatype sendtypes[], void *recvbuf, const int recvcounts[],
                                 const MPI_Aint rdispls[], const MPI_Datatype recvtypes[], MPI_Comm comm,
                                 MPI_Info info, MPI_Request *request)
{
    return alltoall(blocks_typed(sendbuf, NUMBERS(sendcounts), NUMBERS(sdispls), sendtypes),
                    blocks_typed(recvbuf, NUMBERS(recvcounts), NUMBERS(rdispls), recvtypes), comm,
                    form_persistent(__func__, info, request));
}
MPI_ALIAS(MPI_Neighbor_alltoallw_init);

int PMPI_Neighbor_alltoallw_init_c(const void *sendbuf, const MPI_Count sendcounts[],
                                   const MPI_Aint sdispls[], const MPI_Datatype sendtypes[], void *recvbuf,
                                   const MPI_Count recvcounts[], const MPI_Aint rdispls[],
                                   const MPI_Datatype recvtypes[], MPI_Comm comm, MPI_Info info,
                                   MPI_Request *request)
{
    return alltoall(blocks_typed(sendbuf, NUMBERS(sendcounts), NUMBERS(sdispls), sendtypes),
                    blocks_typed(recvbuf, NUMBERS(recvcounts), NUMBERS(rdispls), recvtypes), comm,
                    form_persistent(__func__, info, request));
}
MPI_ALIAS(MPI_Neighbor_alltoallw_init_c);
