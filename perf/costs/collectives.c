/* Crowds of collective requests. */
#include "perf/costs/costs.h"

#include <stdlib.h>

/* Rank r starts its collectives on lanes[r], where they stay pending until the peer joins them. */
static MPI_Comm lanes[2];
static MPI_Request *joined;
static int joined_count;

static void make_lanes(int count)
{
    for (int i = 0; i < 2; i++)
        MPI_Comm_dup(main_comm, &lanes[i]);
    joined = allocate((size_t)count, sizeof *joined);
    joined_count = 0;
}

static void free_lanes(void)
{
    MPI_Waitall(joined_count, joined, MPI_STATUSES_IGNORE);
    free(joined);
    for (int i = 0; i < 2; i++)
        MPI_Comm_free(&lanes[i]);
}

static void start_barrier(Member *member)
{
    MPI_Ibarrier(lanes[own_rank], &member->request);
}

static void join_barrier(Member *member)
{
    (void)member;
    MPI_Ibarrier(lanes[1 - own_rank], &joined[joined_count++]);
}

static void start_allreduce(Member *member)
{
    MPI_Iallreduce(&member->index, &member->value, 1, MPI_INT, MPI_MAX, lanes[own_rank], &member->request);
}

static void join_allreduce(Member *member)
{
    MPI_Iallreduce(&member->index, &member->number, 1, MPI_INT, MPI_MAX, lanes[1 - own_rank],
                   &joined[joined_count++]);
}

static void make_persistent(Member *member)
{
    MPI_Allreduce_init(&member->index, &member->value, 1, MPI_INT, MPI_MAX, main_comm, MPI_INFO_NULL,
                       &member->request);
}

static void free_persistent(Member *member)
{
    MPI_Request_free(&member->request);
}

static void nonblocking_barrier(void)
{
    MPI_Request request;
    MPI_Ibarrier(main_comm, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static const Operation operations[] = {{"ibarrier", nonblocking_barrier}, {0}};

const Crowd collective_crowds[] = {
    {"pending-barriers", 300, start_barrier, join_barrier, operations, make_lanes, free_lanes, true},
    {"pending-allreduces", 300, start_allreduce, join_allreduce, operations, make_lanes, free_lanes, true},
    {"persistent-collectives", 300, make_persistent, free_persistent, .operations = operations},
    {0}};
