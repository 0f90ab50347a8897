/* The entry points of the gathers and scatters. */
#include "src/coll/plain.h"

static ALWAYS_INLINE int gather(Blocks send, Blocks receive, int root, MPI_Comm comm, Form form)
{
    return collective_call(&(Collective){.kind = COLL_GATHER, .root = root, .send = send, .receive = receive},
                           comm, form);
}

static ALWAYS_INLINE int scatter(Blocks send, Blocks receive, int root, MPI_Comm comm, Form form)
{
    return collective_call(
        &(Collective){.kind = COLL_SCATTER, .root = root, .send = send, .receive = receive}, comm, form);
}

static ALWAYS_INLINE int allgather(Blocks send, Blocks receive, MPI_Comm comm, Form form)
{
    return collective_call(&(Collective){.kind = COLL_ALLGATHER, .send = send, .receive = receive}, comm,
                           form);
}

int PMPI_Gather(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf, int recvcount,
                MPI_Datatype recvtype, int root, MPI_Comm comm)
{
    return gather(blocks_even(sendbuf, sendcount, sendtype), blocks_even(recvbuf, recvcount, recvtype), root,
                  comm, form_blocking(__func__));
}
MPI_ALIAS(MPI_Gather);

int PMPI_Gather_c(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void *recvbuf,
                  MPI_Count recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm)
{
    return gather(blocks_even(sendbuf, sendcount, sendtype), blocks_even(recvbuf, recvcount, recvtype), root,
                  comm, form_blocking(__func__));
}
MPI_ALIAS(MPI_Gather_c);

int PMPI_Igather(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf, int recvcount,
                 MPI_Datatype recvtype, int root, MPI_Comm comm, MPI_Request *request)
{
    return gather(blocks_even(sendbuf, sendcount, sendtype), blocks_even(recvbuf, recvcount, recvtype), root,
                  comm, form_nonblocking(__func__, request));
}
MPI_ALIAS(MPI_Igather);

int PMPI_Igather_c(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void *recvbuf,
                   MPI_Count recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm, MPI_Request *request)
{
    return gather(blocks_even(sendbuf, sendcount, sendtype), blocks_even(recvbuf, recvcount, recvtype), root,
                  comm, form_nonblocking(__func__, request));
}
MPI_ALIAS(MPI_Igather_c);

int PMPI_Gather_init(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf, int recvcount,
                     MPI_Datatype recvtype, int root, MPI_Comm comm, MPI_Info info, MPI_Request *request)
{
    return gather(blocks_even(sendbuf, sendcount, sendtype), blocks_even(recvbuf, recvcount, recvtype), root,
                  comm, form_persistent(__func__, info, request));
}
MPI_ALIAS(MPI_Gather_init);

int PMPI_Gather_init_c(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void *recvbuf,
                       MPI_Count recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm, MPI_Info info,
                       MPI_Request *request)
{
    return gather(blocks_even(sendbuf, sendcount, sendtype), blocks_even(recvbuf, recvcount, recvtype), root,
                  comm, form_persistent(__func__, info, request));
}
MPI_ALIAS(MPI_Gather_init_c);

int PMPI_Gatherv(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
                 const int recvcounts[], const int displs[], MPI_Datatype recvtype, int root, MPI_Comm comm)
{
    return gather(blocks_even(sendbuf, sendcount, sendtype),
                  blocks_varying(recvbuf, NUMBERS(recvcounts), NUMBERS(displs), recvtype), root, comm,
                  form_blocking(__func__));
}
MPI_ALIAS(MPI_Gatherv);

int PMPI_Gatherv_c(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void *recvbuf,
                   const MPI_Count recvcounts[], const MPI_Aint displs[], MPI_Datatype recvtype, int root,
                   MPI_Comm comm)
{
    return gather(blocks_even(sendbuf, sendcount, sendtype),
                  blocks_varying(recvbuf, NUMBERS(recvcounts), NUMBERS(displs), recvtype), root, comm,
                  form_blocking(__func__));
}
MPI_ALIAS(MPI_Gatherv_c);

int PMPI_Igatherv(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
                  const int recvcounts[], const int displs[], MPI_Datatype recvtype, int root, MPI_Comm comm,
                  MPI_Request *request)
{
    return gather(blocks_even(sendbuf, sendcount, sendtype),
                  blocks_varying(recvbuf, NUMBERS(recvcounts), NUMBERS(displs), recvtype), root, comm,
                  form_nonblocking(__func__, request));
}
MPI_ALIAS(MPI_Igatherv);

int PMPI_Igatherv_c(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void *recvbuf,
                    const MPI_Count recvcounts[], const MPI_Aint displs[], MPI_Datatype recvtype, int root,
                    MPI_Comm comm, MPI_Request *request)
{
    return gather(blocks_even(sendbuf, sendcount, sendtype),
                  blocks_varying(recvbuf, NUMBERS(recvcounts), NUMBERS(displs), recvtype), root, comm,
                  form_nonblocking(__func__, request));
}
MPI_ALIAS(MPI_Igatherv_c);

int PMPI_Gatherv_init(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
                      const int recvcounts[], const int displs[], MPI_Datatype recvtype, int root,
                      MPI_Comm comm, MPI_Info info, MPI_Request *request)
{
    return gather(blocks_even(sendbuf, sendcount, sendtype),
                  blocks_varying(recvbuf, NUMBERS(recvcounts), NUMBERS(displs), recvtype), root, comm,
                  form_persistent(__func__, info, request));
}
MPI_ALIAS(MPI_Gatherv_init);

int PMPI_Gatherv_init_c(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void *recvbuf,
                        const MPI_Count recvcounts[], const MPI_Aint displs[], MPI_Datatype recvtype,
                        int root, MPI_Comm comm, MPI_Info info, MPI_Request *request)
{
    return gather(blocks_even(sendbuf, sendcount, sendtype),
                  blocks_varying(recvbuf, NUMBERS(recvcounts), NUMBERS(displs), recvtype), root, comm,
                  form_persistent(__func__, info, request));
}
MPI_ALIAS(MPI_Gatherv_init_c);

int PMPI_Scatter(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf, int recvcount,
                 MPI_Datatype recvtype, int root, MPI_Comm comm)
{
    return scatter(blocks_even(sendbuf, sendcount, sendtype), blocks_even(recvbuf, recvcount, recvtype), root,
                   comm, form_blocking(__func__));
}
MPI_ALIAS(MPI_Scatter);

int PMPI_Scatter_c(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void *recvbuf,
                   MPI_Count recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm)
{
    return scatter(blocks_even(sendbuf, sendcount, sendtype), blocks_even(recvbuf, recvcount, recvtype), root,
                   comm, form_blocking(__func__));
}
MPI_ALIAS(MPI_Scatter_c);

int PMPI_Iscatter(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf, int recvcount,
                  MPI_Datatype recvtype, int root, MPI_Comm comm, MPI_Request *request)
{
    return scatter(blocks_even(sendbuf, sendcount, sendtype), blocks_even(recvbuf, recvcount, recvtype), root,
                   comm, form_nonblocking(__func__, request));
}
MPI_ALIAS(MPI_Iscatter);

int PMPI_Iscatter_c(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void *recvbuf,
                    MPI_Count recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm, MPI_Request *request)
{
    return scatter(blocks_even(sendbuf, sendcount, sendtype), blocks_even(recvbuf, recvcount, recvtype), root,
                   comm, form_nonblocking(__func__, request));
}
MPI_ALIAS(MPI_Iscatter_c);

int PMPI_Scatter_init(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf, int recvcount,
                      MPI_Datatype recvtype, int root, MPI_Comm comm, MPI_Info info, MPI_Request *request)
{
    return scatter(blocks_even(sendbuf, sendcount, sendtype), blocks_even(recvbuf, recvcount, recvtype), root,
                   comm, form_persistent(__func__, info, request));
}
MPI_ALIAS(MPI_Scatter_init);

int PMPI_Scatter_init_c(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void *recvbuf,
                        MPI_Count recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm, MPI_Info info,
                        MPI_Request *request)
{
    return scatter(blocks_even(sendbuf, sendcount, sendtype), blocks_even(recvbuf, recvcount, recvtype), root,
                   comm, form_persistent(__func__, info, request));
}
MPI_ALIAS(MPI_Scatter_init_c);

int PMPI_Scatterv(const void *sendbuf, const int sendcounts[], const int displs[], MPI_Datatype sendtype,
                  void *recvbuf, int recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm)
{
    return scatter(blocks_varying(sendbuf, NUMBERS(sendcounts), NUMBERS(displs), sendtype),
                   blocks_even(recvbuf, recvcount, recvtype), root, comm, form_blocking(__func__));
}
MPI_ALIAS(MPI_Scatterv);

int PMPI_Scatterv_c(const void *sendbuf, const MPI_Count sendcounts[], const MPI_Aint displs[],
                    MPI_Datatype sendtype, void *recvbuf, MPI_Count recvcount, MPI_Datatype recvtype,
                    int root, MPI_Comm comm)
{
    return scatter(blocks_varying(sendbuf, NUMBERS(sendcounts), NUMBERS(displs), sendtype),
                   blocks_even(recvbuf, recvcount, recvtype), root, comm, form_blocking(__func__));
}
MPI_ALIAS(MPI_Scatterv_c);

int PMPI_Iscatterv(const void *sendbuf, const int sendcounts[], const int displs[], MPI_Datatype sendtype,
                   void *recvbuf, int recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm,
                   MPI_Request *request)
{
    return scatter(blocks_varying(sendbuf, NUMBERS(sendcounts), NUMBERS(displs), sendtype),
                   blocks_even(recvbuf, recvcount, recvtype), root, comm,
                   form_nonblocking(__func__, request));
}
MPI_ALIAS(MPI_Iscatterv);

int PMPI_Iscatterv_c(const void *sendbuf, const MPI_Count sendcounts[], const MPI_Aint displs[],
                     MPI_Datatype sendtype, void *recvbuf, MPI_Count recvcount, MPI_Datatype recvtype,
                     int root, MPI_Comm comm, MPI_Request *request)
{
    return scatter(blocks_varying(sendbuf, NUMBERS(sendcounts), NUMBERS(displs), sendtype),
                   blocks_even(recvbuf, recvcount, recvtype), root, comm,
                   form_nonblocking(__func__, request));
}
MPI_ALIAS(MPI_Iscatterv_c);

int PMPI_Scatterv_init(const void *sendbuf, const int sendcounts[], const int displs[], MPI_Datatype sendtype,
                       void *recvbuf, int recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm,
                       MPI_Info info, MPI_Request *request)
{
    return scatter(blocks_varying(sendbuf, NUMBERS(sendcounts), NUMBERS(displs), sendtype),
                   blocks_even(recvbuf, recvcount, recvtype), root, comm,
                   form_persistent(__func__, info, request));
}
MPI_ALIAS(MPI_Scatterv_init);

int PMPI_Scatterv_init_c(const void *sendbuf, const MPI_Count sendcounts[], const MPI_Aint displs[],
                         MPI_Datatype sendtype, void *recvbuf, MPI_Count recvcount, MPI_Datatype recvtype,
                         int root, MPI_Comm comm, MPI_Info info, MPI_Request *request)
{
    return scatter(blocks_varying(sendbuf, NUMBERS(sendcounts), NUMBERS(displs), sendtype),
                   blocks_even(recvbuf, recvcount, recvtype), root, comm,
                   form_persistent(__func__, info, request));
}
MPI_ALIAS(MPI_Scatterv_init_c);

int PMPI_Allgather(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf, int recvcount,
                   MPI_Datatype recvtype, MPI_Comm comm)
{
    return allgather(blocks_even(sendbuf, sendcount, sendtype), blocks_even(recvbuf, recvcount, recvtype),
                     comm, form_blocking(__func__));
}
MPI_ALIAS(MPI_Allgather);

int PMPI_Allgather_c(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void *recvbuf,
                     MPI_Count recvcount, MPI_Datatype recvtype, MPI_Comm comm)
{
    return allgather(blocks_even(sendbuf, sendcount, sendtype), blocks_even(recvbuf, recvcount, recvtype),
                     comm, form_blocking(__func__));
}
MPI_ALIAS(MPI_Allgather_c);

int PMPI_Iallgather(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf, int recvcount,
                    MPI_Datatype recvtype, MPI_Comm comm, MPI_Request *request)
{
    return allgather(blocks_even(sendbuf, sendcount, sendtype), blocks_even(recvbuf, recvcount, recvtype),
                     comm, form_nonblocking(__func__, request));
}
MPI_ALIAS(MPI_Iallgather);

int PMPI_Iallgather_c(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void *recvbuf,
                      MPI_Count recvcount, MPI_Datatype recvtype, MPI_Comm comm, MPI_Request *request)
{
    return allgather(blocks_even(sendbuf, sendcount, sendtype), blocks_even(recvbuf, recvcount, recvtype),
                     comm, form_nonblocking(__func__, request));
}
MPI_ALIAS(MPI_Iallgather_c);

int PMPI_Allgather_init(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
                        int recvcount, MPI_Datatype recvtype, MPI_Comm comm, MPI_Info info,
                        MPI_Request *request)
{
    return allgather(blocks_even(sendbuf, sendcount, sendtype), blocks_even(recvbuf, recvcount, recvtype),
                     comm, form_persistent(__func__, info, request));
}
MPI_ALIAS(MPI_Allgather_init);

int PMPI_Allgather_init_c(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void *recvbuf,
                          MPI_Count recvcount, MPI_Datatype recvtype, MPI_Comm comm, MPI_Info info,
                          MPI_Request *request)
{
    return allgather(blocks_even(sendbuf, sendcount, sendtype), blocks_even(recvbuf, recvcount, recvtype),
                     comm, form_persistent(__func__, info, request));
}
MPI_ALIAS(MPI_Allgather_init_c);

int PMPI_Allgatherv(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
                    const int recvcounts[], const int displs[], MPI_Datatype recvtype, MPI_Comm comm)
{
    return allgather(blocks_even(sendbuf, sendcount, sendtype),
                     blocks_varying(recvbuf, NUMBERS(recvcounts), NUMBERS(displs), recvtype), comm,
                     form_blocking(__func__));
}
MPI_ALIAS(MPI_Allgatherv);

int PMPI_Allgatherv_c(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void *recvbuf,
                      const MPI_Count recvcounts[], const MPI_Aint displs[], MPI_Datatype recvtype,
                      MPI_Comm comm)
{
    return allgather(blocks_even(sendbuf, sendcount, sendtype),
                     blocks_varying(recvbuf, NUMBERS(recvcounts), NUMBERS(displs), recvtype), comm,
                     form_blocking(__func__));
}
MPI_ALIAS(MPI_Allgatherv_c);

int PMPI_Iallgatherv(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
                     const int recvcounts[], const int displs[], MPI_Datatype recvtype, MPI_Comm comm,
                     MPI_Request *request)
{
    return allgather(blocks_even(sendbuf, sendcount, sendtype),
                     blocks_varying(recvbuf, NUMBERS(recvcounts), NUMBERS(displs), recvtype), comm,
                     form_nonblocking(__func__, request));
}
MPI_ALIAS(MPI_Iallgatherv);

int PMPI_Iallgatherv_c(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void *recvbuf,
                       const MPI_Count recvcounts[], const MPI_Aint displs[], MPI_Datatype recvtype,
                       MPI_Comm comm, MPI_Request *request)
{
    return allgather(blocks_even(sendbuf, sendcount, sendtype),
                     blocks_varying(recvbuf, NUMBERS(recvcounts), NUMBERS(displs), recvtype), comm,
                     form_nonblocking(__func__, request));
}
MPI_ALIAS(MPI_Iallgatherv_c);

int PMPI_Allgatherv_init(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
                         const int recvcounts[], const int displs[], MPI_Datatype recvtype, MPI_Comm comm,
                         MPI_Info info, MPI_Request *request)
{
    return allgather(blocks_even(sendbuf, sendcount, sendtype),
                     blocks_varying(recvbuf, NUMBERS(recvcounts), NUMBERS(displs), recvtype), comm,
                     form_persistent(__func__, info, request));
}
MPI_ALIAS(MPI_Allgatherv_init);

int PMPI_Allgatherv_init_c(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void *recvbuf,
                           const MPI_Count recvcounts[], const MPI_Aint displs[], MPI_Datatype recvtype,
                           MPI_Comm comm, MPI_Info info, MPI_Request *request)
{
    return allgather(blocks_even(sendbuf, sendcount, sendtype),
                     blocks_varying(recvbuf, NUMBERS(recvcounts), NUMBERS(displs), recvtype), comm,
                     form_persistent(__func__, info, request));
}
MPI_ALIAS(MPI_Allgatherv_init_c);
