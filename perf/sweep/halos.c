/* Halo exchanges. Both ends send and receive every face, and as in a solver they write and read all of it.
 * An operation is a face, or a partition, that one end sends. */
#include "worker.h"

enum { MOVING_TAGS = 1000 };

static void exchange(Lane *lane, int first_tag)
{
    const int faces = job.batch;
    for (int i = 0; i < faces; i++)
        MPI_Irecv(received(lane, i), job.words, MPI_UINT64_T, lane->from,
                  lane->from_tag == MPI_ANY_TAG ? MPI_ANY_TAG : first_tag + i, lane->comm,
                  &lane->requests[i]);
    for (int i = 0; i < faces; i++)
        MPI_Isend(fill_slot(lane, i), job.words, MPI_UINT64_T, lane->peer, first_tag + i, lane->comm,
                  &lane->requests[faces + i]);
    MPI_Waitall(2 * faces, lane->requests, MPI_STATUSES_IGNORE);
    check_batch(lane, lane->in);
}

static bool nonblocking(Lane *lane)
{
    for (int step = 0; step < job.steps; step++, lane->serial += job.batch)
        exchange(lane, lane->tag);
    return agree_to_go_on(lane);
}

/* The number of the step is part of the tag. */
static bool moving_tags(Lane *lane)
{
    const int cycle = MOVING_TAGS / job.batch * job.batch;
    for (int step = 0; step < job.steps; step++, lane->serial += job.batch)
        exchange(lane, lane->tag + (int)(lane->serial % cycle) * job.lanes);
    return agree_to_go_on(lane);
}

static bool sendrecv(Lane *lane)
{
    for (int step = 0; step < job.steps; step++, lane->serial += job.batch) {
        for (int i = 0; i < job.batch; i++)
            MPI_Sendrecv(fill_slot(lane, i), job.words, MPI_UINT64_T, lane->peer, lane->tag + i,
                         received(lane, i), job.words, MPI_UINT64_T, lane->peer, lane->tag + i, lane->comm,
                         MPI_STATUS_IGNORE);
        check_batch(lane, lane->in);
    }
    return agree_to_go_on(lane);
}

static void persistent_open(Lane *lane)
{
    for (int i = 0; i < job.batch; i++) {
        MPI_Recv_init(received(lane, i), job.words, MPI_UINT64_T, lane->peer, lane->tag + i, lane->comm,
                      &lane->requests[i]);
        MPI_Send_init(sent(lane, i), job.words, MPI_UINT64_T, lane->peer, lane->tag + i, lane->comm,
                      &lane->requests[job.batch + i]);
    }
}

static bool persistent(Lane *lane)
{
    for (int step = 0; step < job.steps; step++, lane->serial += job.batch) {
        for (int i = 0; i < job.batch; i++)
            fill_slot(lane, i);
        MPI_Startall(2 * job.batch, lane->requests);
        MPI_Waitall(2 * job.batch, lane->requests, MPI_STATUSES_IGNORE);
        check_batch(lane, lane->in);
    }
    return agree_to_go_on(lane);
}

static void persistent_close(Lane *lane)
{
    for (int i = 0; i < 2 * job.batch; i++)
        MPI_Request_free(&lane->requests[i]);
}

/* The batch is taken as a matrix with a column for each face, so no two words of a face are neighbours. */
static void subarray_open(Lane *lane)
{
    const int whole[] = {job.words, job.batch}, part[] = {job.words, 1}, corner[] = {0, 0};
    MPI_Type_create_subarray(2, whole, part, corner, MPI_ORDER_C, MPI_UINT64_T, &lane->column);
    MPI_Type_commit(&lane->column);
}

static bool subarray(Lane *lane)
{
    const int faces = job.batch;
    for (int step = 0; step < job.steps; step++, lane->serial += faces) {
        for (int i = 0; i < faces; i++) {
            MPI_Irecv(lane->in + i, 1, lane->column, lane->peer, lane->tag + i, lane->comm,
                      &lane->requests[i]);
            fill_slot(lane, i);
        }
        for (int i = 0; i < faces; i++)
            MPI_Isend(lane->out + i, 1, lane->column, lane->peer, lane->tag + i, lane->comm,
                      &lane->requests[faces + i]);
        MPI_Waitall(2 * faces, lane->requests, MPI_STATUSES_IGNORE);
        check_batch(lane, lane->in);
    }
    return agree_to_go_on(lane);
}

static void subarray_close(Lane *lane)
{
    MPI_Type_free(&lane->column);
}

/* Open MPI 5 has partitions, although it calls itself MPI 3.1. */
#if MPI_VERSION >= 4 || (defined(OMPI_MAJOR_VERSION) && OMPI_MAJOR_VERSION >= 5)
#define HAS_PARTITIONS

static void partitioned_open(Lane *lane)
{
    MPI_Psend_init(lane->out, job.batch, job.words, MPI_UINT64_T, lane->peer, lane->tag, lane->comm,
                   MPI_INFO_NULL, &lane->requests[0]);
    MPI_Precv_init(lane->in, job.batch, job.words, MPI_UINT64_T, lane->peer, lane->tag, lane->comm,
                   MPI_INFO_NULL, &lane->requests[1]);
}

static bool partitioned(Lane *lane)
{
    for (int step = 0; step < job.steps; step++, lane->serial += job.batch) {
        MPI_Start(&lane->requests[1]);
        MPI_Start(&lane->requests[0]);
        for (int i = 0; i < job.batch; i++) {
            fill_slot(lane, i);
            MPI_Pready(i, lane->requests[0]);
        }
        MPI_Waitall(2, lane->requests, MPI_STATUSES_IGNORE);
        check_batch(lane, lane->in);
    }
    return agree_to_go_on(lane);
}

static void partitioned_close(Lane *lane)
{
    MPI_Request_free(&lane->requests[0]);
    MPI_Request_free(&lane->requests[1]);
}
#endif

const Pattern halo_patterns[] = {
    {.name = "halo", .round = nonblocking, .touch = EVERY_WORD},
    {.name = "moving-tags", .round = moving_tags, .touch = EVERY_WORD},
    {.name = "sendrecv", .round = sendrecv, .touch = EVERY_WORD},
    {.name = "persistent",
     .round = persistent,
     .touch = EVERY_WORD,
     .open = persistent_open,
     .close = persistent_close},
    {.name = "subarray",
     .round = subarray,
     .touch = EVERY_WORD,
     .open = subarray_open,
     .close = subarray_close},
#ifdef HAS_PARTITIONS
    {.name = "partitioned",
     .round = partitioned,
     .touch = EVERY_LINE,
     .open = partitioned_open,
     .close = partitioned_close},
#endif
    {0},
};
