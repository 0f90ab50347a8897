/* The operations that are timed beside every crowd. */
#include "perf/costs/costs.h"

static void exchange(void)
{
    int received;
    MPI_Sendrecv(&own_rank, 1, MPI_INT, peer, TAG_OPERATION, &received, 1, MPI_INT, peer, TAG_OPERATION,
                 main_comm, MPI_STATUS_IGNORE);
}

static void probe(void)
{
    int found;
    MPI_Iprobe(peer, TAG_OPERATION, main_comm, &found, MPI_STATUS_IGNORE);
}

static void allreduce(void)
{
    int sum;
    MPI_Allreduce(&own_rank, &sum, 1, MPI_INT, MPI_SUM, main_comm);
}

static void new_communicator(void)
{
    MPI_Comm comm;
    MPI_Comm_dup(MPI_COMM_SELF, &comm);
    MPI_Comm_free(&comm);
}

static void new_datatype(void)
{
    MPI_Datatype type;
    MPI_Type_vector(2, 1, 2, MPI_INT, &type);
    MPI_Type_commit(&type);
    MPI_Type_free(&type);
}

const Operation common_operations[] = {{"sendrecv", exchange},     {"iprobe", probe},
                                       {"allreduce", allreduce},   {"new-comm", new_communicator},
                                       {"new-type", new_datatype}, {0}};
