/* The entry points of MPI_Barrier and MPI_Bcast. */
#include "src/coll/plain.h"

static ALWAYS_INLINE int barrier(MPI_Comm comm, Form form)
{
    return collective_call(&(Collective){.kind = COLL_BARRIER}, comm, form);
}

static ALWAYS_INLINE int bcast(void *buffer, MPI_Count count, MPI_Datatype type, int root, MPI_Comm comm,
                               Form form)
{
    Collective call = {.kind = COLL_BCAST, .root = root, .receive = blocks_even(buffer, count, type)};
    return collective_call(&call, comm, form);
}

int PMPI_Barrier(MPI_Comm comm)
{
    return barrier(comm, form_blocking(__func__));
}
MPI_ALIAS(MPI_Barrier);

int PMPI_Ibarrier(MPI_Comm comm, MPI_Request *request)
{
    return barrier(comm, form_nonblocking(__func__, request));
}
MPI_ALIAS(MPI_Ibarrier);

int PMPI_Barrier_init(MPI_Comm comm, MPI_Info info, MPI_Request *request)
{
    return barrier(comm, form_persistent(__func__, info, request));
}
MPI_ALIAS(MPI_Barrier_init);

int PMPI_Bcast(void *buffer, int count, MPI_Datatype datatype, int root, MPI_Comm comm)
{
    return bcast(buffer, count, datatype, root, comm, form_blocking(__func__));
}
MPI_ALIAS(MPI_Bcast);

int PMPI_Bcast_c(void *buffer, MPI_Count count, MPI_Datatype datatype, int root, MPI_Comm comm)
{
    return bcast(buffer, count, datatype, root, comm, form_blocking(__func__));
}
MPI_ALIAS(MPI_Bcast_c);

int PMPI_Ibcast(void *buffer, int count, MPI_Datatype datatype, int root, MPI_Comm comm, MPI_Request *request)
{
    return bcast(buffer, count, datatype, root, comm, form_nonblocking(__func__, request));
}
MPI_ALIAS(MPI_Ibcast);

int PMPI_Ibcast_c(void *buffer, MPI_Count count, MPI_Datatype datatype, int root, MPI_Comm comm,
                  MPI_Request *request)
{
    return bcast(buffer, count, datatype, root, comm, form_nonblocking(__func__, request));
}
MPI_ALIAS(MPI_Ibcast_c);

int PMPI_Bcast_init(void *buffer, int count, MPI_Datatype datatype, int root, MPI_Comm comm, MPI_Info info,
                    MPI_Request *request)
{
    return bcast(buffer, count, datatype, root, comm, form_persistent(__func__, info, request));
}
MPI_ALIAS(MPI_Bcast_init);

int PMPI_Bcast_init_c(void *buffer, MPI_Count count, MPI_Datatype datatype, int root, MPI_Comm comm,
                      MPI_Info info, MPI_Request *request)
{
    return bcast(buffer, count, datatype, root, comm, form_persistent(__func__, info, request));
}
MPI_ALIAS(MPI_Bcast_init_c);
