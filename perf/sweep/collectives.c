/* Collectives on the lane's communicator. An operation is a call, and the size is that of one member's block.
 * A batch has room for a block of each member. */
#include "worker.h"

/* The members take turns, so that a root cannot run ahead of the others. */
static int root_of(const Lane *lane)
{
    return (int)(lane->serial % job.ends);
}

/* The first word of the block that one member has for another. */
static uint64_t block(const Lane *lane, int from, int to)
{
    return stamp(lane, lane->serial) + (uint64_t)(from * job.ends + to);
}

static uint64_t *fill_one(const Lane *lane, int from, int to)
{
    return fill(lane, lane->out, block(lane, from, to));
}

static void fill_for_each(const Lane *lane, int from)
{
    for (int to = 0; to < job.ends; to++)
        fill(lane, sent(lane, to), block(lane, from, to));
}

static void check_from_each(const Lane *lane, int to)
{
    for (int from = 0; from < job.ends; from++)
        check(lane, received(lane, from), block(lane, from, to));
}

static void check_total(const Lane *lane, int to)
{
    check_sum(lane, lane->in, block(lane, 0, to), job.ends);
}

static void call_allreduce(const Lane *lane)
{
    MPI_Allreduce(fill_one(lane, 0, 0), lane->in, job.words, MPI_UINT64_T, MPI_SUM, lane->comm);
    check_total(lane, 0);
}

static void call_iallreduce(const Lane *lane)
{
    MPI_Iallreduce(fill_one(lane, 0, 0), lane->in, job.words, MPI_UINT64_T, MPI_SUM, lane->comm,
                   lane->requests);
    MPI_Wait(lane->requests, MPI_STATUS_IGNORE);
    check_total(lane, 0);
}

static void call_reduce(const Lane *lane)
{
    const int root = root_of(lane);
    MPI_Reduce(fill_one(lane, 0, 0), lane->in, job.words, MPI_UINT64_T, MPI_SUM, root, lane->comm);
    if (lane->end == root)
        check_total(lane, 0);
}

static void call_reduce_scatter(const Lane *lane)
{
    fill_for_each(lane, 0);
    MPI_Reduce_scatter_block(lane->out, lane->in, job.words, MPI_UINT64_T, MPI_SUM, lane->comm);
    check_total(lane, lane->end);
}

static void broadcast_from(const Lane *lane, int root)
{
    uint64_t *message = lane->end == root ? fill_one(lane, root, 0) : lane->in;
    MPI_Bcast(message, job.words, MPI_UINT64_T, root, lane->comm);
    check(lane, message, block(lane, root, 0));
}

static void call_bcast(const Lane *lane)
{
    broadcast_from(lane, 0);
}

static void call_bcast_turns(const Lane *lane)
{
    broadcast_from(lane, root_of(lane));
}

static void call_gather(const Lane *lane)
{
    const int root = root_of(lane);
    MPI_Gather(fill_one(lane, lane->end, root), job.words, MPI_UINT64_T, lane->in, job.words, MPI_UINT64_T,
               root, lane->comm);
    if (lane->end == root)
        check_from_each(lane, root);
}

static void call_scatter(const Lane *lane)
{
    const int root = root_of(lane);
    if (lane->end == root)
        fill_for_each(lane, root);
    MPI_Scatter(lane->out, job.words, MPI_UINT64_T, lane->in, job.words, MPI_UINT64_T, root, lane->comm);
    check(lane, lane->in, block(lane, root, lane->end));
}

static void call_allgather(const Lane *lane)
{
    MPI_Allgather(fill_one(lane, lane->end, 0), job.words, MPI_UINT64_T, lane->in, job.words, MPI_UINT64_T,
                  lane->comm);
    check_from_each(lane, 0);
}

static void call_alltoall(const Lane *lane)
{
    fill_for_each(lane, lane->end);
    MPI_Alltoall(lane->out, job.words, MPI_UINT64_T, lane->in, job.words, MPI_UINT64_T, lane->comm);
    check_from_each(lane, lane->end);
}

static void call_barrier(const Lane *lane)
{
    MPI_Barrier(lane->comm);
}

static void call_split(const Lane *lane)
{
    const int mirrored = job.ends - 1 - lane->end;
    MPI_Comm mirror;
    int rank;
    MPI_Comm_split(lane->comm, 0, mirrored, &mirror);
    MPI_Comm_rank(mirror, &rank);
    require(rank == mirrored, "a split gave a wrong rank");
    MPI_Comm_free(&mirror);
}

static bool repeat(Lane *lane)
{
    void (*const call)(const Lane *) = job.pattern->call;
    for (int i = 0; i < job.batch; i++, lane->serial++)
        call(lane);
    return agree_to_go_on(lane);
}

const Pattern collective_patterns[] = {
    {.name = "allreduce", .round = repeat, .call = call_allreduce},
    {.name = "iallreduce", .round = repeat, .call = call_iallreduce, .touch = EVERY_LINE},
    {.name = "reduce", .round = repeat, .call = call_reduce, .touch = EVERY_LINE},
    {.name = "reduce-scatter", .round = repeat, .call = call_reduce_scatter, .touch = EVERY_LINE},
    {.name = "bcast", .round = repeat, .call = call_bcast, .touch = EVERY_LINE},
    {.name = "bcast-turns", .round = repeat, .call = call_bcast_turns, .touch = EVERY_LINE},
    {.name = "gather", .round = repeat, .call = call_gather, .touch = EVERY_LINE},
    {.name = "scatter", .round = repeat, .call = call_scatter, .touch = EVERY_LINE},
    {.name = "allgather", .round = repeat, .call = call_allgather, .touch = EVERY_LINE},
    {.name = "alltoall", .round = repeat, .call = call_alltoall, .touch = EVERY_LINE},
    {.name = "barrier", .round = repeat, .call = call_barrier},
    {.name = "split", .round = repeat, .call = call_split},
    {0},
};
