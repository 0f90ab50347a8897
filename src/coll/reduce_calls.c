/* The entry points of the reductions and scans. */
#include "src/coll/plain.h"

static ALWAYS_INLINE int combine(CollKind kind, Blocks send, void *receive, MPI_Op op, int root,
                                 MPI_Comm comm, Form form)
{
    Collective call = {.kind = kind, .root = root, .send = send, .receive = {.base = receive}, .op = op};
    return collective_call(&call, comm, form);
}

static ALWAYS_INLINE int reduce(const void *send, void *receive, MPI_Count count, MPI_Datatype type,
                                MPI_Op op, int root, MPI_Comm comm, Form form)
{
    return combine(COLL_REDUCE, blocks_even(send, count, type), receive, op, root, comm, form);
}

static ALWAYS_INLINE int allreduce(const void *send, void *receive, MPI_Count count, MPI_Datatype type,
                                   MPI_Op op, MPI_Comm comm, Form form)
{
    return combine(COLL_ALLREDUCE, blocks_even(send, count, type), receive, op, 0, comm, form);
}

static ALWAYS_INLINE int reduce_scatter(Blocks send, void *receive, MPI_Op op, MPI_Comm comm, Form form)
{
    return combine(COLL_REDUCE_SCATTER, send, receive, op, 0, comm, form);
}

static ALWAYS_INLINE int scan(CollKind kind, Blocks send, void *receive, MPI_Op op, MPI_Comm comm, Form form)
{
    return combine(kind, send, receive, op, 0, comm, form);
}

int PMPI_Reduce(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype, MPI_Op op, int root,
                MPI_Comm comm)
{
    return reduce(sendbuf, recvbuf, count, datatype, op, root, comm, form_blocking(__func__));
}
MPI_ALIAS(MPI_Reduce);

int PMPI_Reduce_c(const void *sendbuf, void *recvbuf, MPI_Count count, MPI_Datatype datatype, MPI_Op op,
                  int root, MPI_Comm comm)
{
    return reduce(sendbuf, recvbuf, count, datatype, op, root, comm, form_blocking(__func__));
}
MPI_ALIAS(MPI_Reduce_c);

int PMPI_Ireduce(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype, MPI_Op op, int root,
                 MPI_Comm comm, MPI_Request *request)
{
    return reduce(sendbuf, recvbuf, count, datatype, op, root, comm, form_nonblocking(__func__, request));
}
MPI_ALIAS(MPI_Ireduce);

int PMPI_Ireduce_c(const void *sendbuf, void *recvbuf, MPI_Count count, MPI_Datatype datatype, MPI_Op op,
                   int root, MPI_Comm comm, MPI_Request *request)
{
    return reduce(sendbuf, recvbuf, count, datatype, op, root, comm, form_nonblocking(__func__, request));
}
MPI_ALIAS(MPI_Ireduce_c);

int PMPI_Reduce_init(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
                     int root, MPI_Comm comm, MPI_Info info, MPI_Request *request)
{
    return reduce(sendbuf, recvbuf, count, datatype, op, root, comm,
                  form_persistent(__func__, info, request));
}
MPI_ALIAS(MPI_Reduce_init);

int PMPI_Reduce_init_c(const void *sendbuf, void *recvbuf, MPI_Count count, MPI_Datatype datatype, MPI_Op op,
                       int root, MPI_Comm comm, MPI_Info info, MPI_Request *request)
{
    return reduce(sendbuf, recvbuf, count, datatype, op, root, comm,
                  form_persistent(__func__, info, request));
}
MPI_ALIAS(MPI_Reduce_init_c);

int PMPI_Allreduce(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
                   MPI_Comm comm)
{
    return allreduce(sendbuf, recvbuf, count, datatype, op, comm, form_blocking(__func__));
}
MPI_ALIAS(MPI_Allreduce);

int PMPI_Allreduce_c(const void *sendbuf, void *recvbuf, MPI_Count count, MPI_Datatype datatype, MPI_Op op,
                     MPI_Comm comm)
{
    return allreduce(sendbuf, recvbuf, count, datatype, op, comm, form_blocking(__func__));
}
MPI_ALIAS(MPI_Allreduce_c);

int PMPI_Iallreduce(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
                    MPI_Comm comm, MPI_Request *request)
{
    return allreduce(sendbuf, recvbuf, count, datatype, op, comm, form_nonblocking(__func__, request));
}
MPI_ALIAS(MPI_Iallreduce);

int PMPI_Iallreduce_c(const void *sendbuf, void *recvbuf, MPI_Count count, MPI_Datatype datatype, MPI_Op op,
                      MPI_Comm comm, MPI_Request *request)
{
    return allreduce(sendbuf, recvbuf, count, datatype, op, comm, form_nonblocking(__func__, request));
}
MPI_ALIAS(MPI_Iallreduce_c);

int PMPI_Allreduce_init(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
                        MPI_Comm comm, MPI_Info info, MPI_Request *request)
{
    return allreduce(sendbuf, recvbuf, count, datatype, op, comm, form_persistent(__func__, info, request));
}
MPI_ALIAS(MPI_Allreduce_init);

int PMPI_Allreduce_init_c(const void *sendbuf, void *recvbuf, MPI_Count count, MPI_Datatype datatype,
                          MPI_Op op, MPI_Comm comm, MPI_Info info, MPI_Request *request)
{
    return allreduce(sendbuf, recvbuf, count, datatype, op, comm, form_persistent(__func__, info, request));
}
MPI_ALIAS(MPI_Allreduce_init_c);

int PMPI_Reduce_scatter(const void *sendbuf, void *recvbuf, const int recvcounts[], MPI_Datatype datatype,
                        MPI_Op op, MPI_Comm comm)
{
    return reduce_scatter(blocks_counted(sendbuf, NUMBERS(recvcounts), datatype), recvbuf, op, comm,
                          form_blocking(__func__));
}
MPI_ALIAS(MPI_Reduce_scatter);

int PMPI_Reduce_scatter_c(const void *sendbuf, void *recvbuf, const MPI_Count recvcounts[],
                          MPI_Datatype datatype, MPI_Op op, MPI_Comm comm)
{
    return reduce_scatter(blocks_counted(sendbuf, NUMBERS(recvcounts), datatype), recvbuf, op, comm,
                          form_blocking(__func__));
}
MPI_ALIAS(MPI_Reduce_scatter_c);

int PMPI_Ireduce_scatter(const void *sendbuf, void *recvbuf, const int recvcounts[], MPI_Datatype datatype,
                         MPI_Op op, MPI_Comm comm, MPI_Request *request)
{
    return reduce_scatter(blocks_counted(sendbuf, NUMBERS(recvcounts), datatype), recvbuf, op, comm,
                          form_nonblocking(__func__, request));
}
MPI_ALIAS(MPI_Ireduce_scatter);

int PMPI_Ireduce_scatter_c(const void *sendbuf, void *recvbuf, const MPI_Count recvcounts[],
                           MPI_Datatype datatype, MPI_Op op, MPI_Comm comm, MPI_Request *request)
{
    return reduce_scatter(blocks_counted(sendbuf, NUMBERS(recvcounts), datatype), recvbuf, op, comm,
                          form_nonblocking(__func__, request));
}
MPI_ALIAS(MPI_Ireduce_scatter_c);

int PMPI_Reduce_scatter_init(const void *sendbuf, void *recvbuf, const int recvcounts[],
                             MPI_Datatype datatype, MPI_Op op, MPI_Comm comm, MPI_Info info,
                             MPI_Request *request)
{
    return reduce_scatter(blocks_counted(sendbuf, NUMBERS(recvcounts), datatype), recvbuf, op, comm,
                          form_persistent(__func__, info, request));
}
MPI_ALIAS(MPI_Reduce_scatter_init);

int PMPI_Reduce_scatter_init_c(const void *sendbuf, void *recvbuf, const MPI_Count recvcounts[],
                               MPI_Datatype datatype, MPI_Op op, MPI_Comm comm, MPI_Info info,
                               MPI_Request *request)
{
    return reduce_scatter(blocks_counted(sendbuf, NUMBERS(recvcounts), datatype), recvbuf, op, comm,
                          form_persistent(__func__, info, request));
}
MPI_ALIAS(MPI_Reduce_scatter_init_c);

int PMPI_Reduce_scatter_block(const void *sendbuf, void *recvbuf, int recvcount, MPI_Datatype datatype,
                              MPI_Op op, MPI_Comm comm)
{
    return reduce_scatter(blocks_even(sendbuf, recvcount, datatype), recvbuf, op, comm,
                          form_blocking(__func__));
}
MPI_ALIAS(MPI_Reduce_scatter_block);

int PMPI_Reduce_scatter_block_c(const void *sendbuf, void *recvbuf, MPI_Count recvcount,
                                MPI_Datatype datatype, MPI_Op op, MPI_Comm comm)
{
    return reduce_scatter(blocks_even(sendbuf, recvcount, datatype), recvbuf, op, comm,
                          form_blocking(__func__));
}
MPI_ALIAS(MPI_Reduce_scatter_block_c);

int PMPI_Ireduce_scatter_block(const void *sendbuf, void *recvbuf, int recvcount, MPI_Datatype datatype,
                               MPI_Op op, MPI_Comm comm, MPI_Request *request)
{
    return reduce_scatter(blocks_even(sendbuf, recvcount, datatype), recvbuf, op, comm,
                          form_nonblocking(__func__, request));
}
MPI_ALIAS(MPI_Ireduce_scatter_block);

int PMPI_Ireduce_scatter_block_c(const void *sendbuf, void *recvbuf, MPI_Count recvcount,
                                 MPI_Datatype datatype, MPI_Op op, MPI_Comm comm, MPI_Request *request)
{
    return reduce_scatter(blocks_even(sendbuf, recvcount, datatype), recvbuf, op, comm,
                          form_nonblocking(__func__, request));
}
MPI_ALIAS(MPI_Ireduce_scatter_block_c);

int PMPI_Reduce_scatter_block_init(const void *sendbuf, void *recvbuf, int recvcount, MPI_Datatype datatype,
                                   MPI_Op op, MPI_Comm comm, MPI_Info info, MPI_Request *request)
{
    return reduce_scatter(blocks_even(sendbuf, recvcount, datatype), recvbuf, op, comm,
                          form_persistent(__func__, info, request));
}
MPI_ALIAS(MPI_Reduce_scatter_block_init);

int PMPI_Reduce_scatter_block_init_c(const void *sendbuf, void *recvbuf, MPI_Count recvcount,
                                     MPI_Datatype datatype, MPI_Op op, MPI_Comm comm, MPI_Info info,
                                     MPI_Request *request)
{
    return reduce_scatter(blocks_even(sendbuf, recvcount, datatype), recvbuf, op, comm,
                          form_persistent(__func__, info, request));
}
MPI_ALIAS(MPI_Reduce_scatter_block_init_c);

int PMPI_Scan(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype, MPI_Op op, MPI_Comm comm)
{
    return scan(COLL_SCAN, blocks_even(sendbuf, count, datatype), recvbuf, op, comm, form_blocking(__func__));
}
MPI_ALIAS(MPI_Scan);

int PMPI_Scan_c(const void *sendbuf, void *recvbuf, MPI_Count count, MPI_Datatype datatype, MPI_Op op,
                MPI_Comm comm)
{
    return scan(COLL_SCAN, blocks_even(sendbuf, count, datatype), recvbuf, op, comm, form_blocking(__func__));
}
MPI_ALIAS(MPI_Scan_c);

int PMPI_Iscan(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype, MPI_Op op, MPI_Comm comm,
               MPI_Request *request)
{
    return scan(COLL_SCAN, blocks_even(sendbuf, count, datatype), recvbuf, op, comm,
                form_nonblocking(__func__, request));
}
MPI_ALIAS(MPI_Iscan);

int PMPI_Iscan_c(const void *sendbuf, void *recvbuf, MPI_Count count, MPI_Datatype datatype, MPI_Op op,
                 MPI_Comm comm, MPI_Request *request)
{
    return scan(COLL_SCAN, blocks_even(sendbuf, count, datatype), recvbuf, op, comm,
                form_nonblocking(__func__, request));
}
MPI_ALIAS(MPI_Iscan_c);

int PMPI_Scan_init(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
                   MPI_Comm comm, MPI_Info info, MPI_Request *request)
{
    return scan(COLL_SCAN, blocks_even(sendbuf, count, datatype), recvbuf, op, comm,
                form_persistent(__func__, info, request));
}
MPI_ALIAS(MPI_Scan_init);

int PMPI_Scan_init_c(const void *sendbuf, void *recvbuf, MPI_Count count, MPI_Datatype datatype, MPI_Op op,
                     MPI_Comm comm, MPI_Info info, MPI_Request *request)
{
    return scan(COLL_SCAN, blocks_even(sendbuf, count, datatype), recvbuf, op, comm,
                form_persistent(__func__, info, request));
}
MPI_ALIAS(MPI_Scan_init_c);

int PMPI_Exscan(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
                MPI_Comm comm)
{
    return scan(COLL_EXSCAN, blocks_even(sendbuf, count, datatype), recvbuf, op, comm,
                form_blocking(__func__));
}
MPI_ALIAS(MPI_Exscan);

int PMPI_Exscan_c(const void *sendbuf, void *recvbuf, MPI_Count count, MPI_Datatype datatype, MPI_Op op,
                  MPI_Comm comm)
{
    return scan(COLL_EXSCAN, blocks_even(sendbuf, count, datatype), recvbuf, op, comm,
                form_blocking(__func__));
}
MPI_ALIAS(MPI_Exscan_c);

int PMPI_Iexscan(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
                 MPI_Comm comm, MPI_Request *request)
{
    return scan(COLL_EXSCAN, blocks_even(sendbuf, count, datatype), recvbuf, op, comm,
                form_nonblocking(__func__, request));
}
MPI_ALIAS(MPI_Iexscan);

int PMPI_Iexscan_c(const void *sendbuf, void *recvbuf, MPI_Count count, MPI_Datatype datatype, MPI_Op op,
                   MPI_Comm comm, MPI_Request *request)
{
    return scan(COLL_EXSCAN, blocks_even(sendbuf, count, datatype), recvbuf, op, comm,
                form_nonblocking(__func__, request));
}
MPI_ALIAS(MPI_Iexscan_c);

int PMPI_Exscan_init(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
                     MPI_Comm comm, MPI_Info info, MPI_Request *request)
{
    return scan(COLL_EXSCAN, blocks_even(sendbuf, count, datatype), recvbuf, op, comm,
                form_persistent(__func__, info, request));
}
MPI_ALIAS(MPI_Exscan_init);

int PMPI_Exscan_init_c(const void *sendbuf, void *recvbuf, MPI_Count count, MPI_Datatype datatype, MPI_Op op,
                       MPI_Comm comm, MPI_Info info, MPI_Request *request)
{
    return scan(COLL_EXSCAN, blocks_even(sendbuf, count, datatype), recvbuf, op, comm,
                form_persistent(__func__, info, request));
}
MPI_ALIAS(MPI_Exscan_init_c);
