/* Blocking collectives on a node send no messages, with data in slots, in shares and in slices. */
#include "tests/endpoints/inside.h"

/* Counts of ints. Blocks that have one reader and do not fit a share, and longer scans, do use messages. */
enum { SCAN_MOST = 2048, SHARE_MOST = 6000, LONG = 40000, RANKS_MAX = 5, UNTOUCHED = -1 };

#define WORLD MPI_COMM_WORLD

static int *in, *out, serial, root;
static int counts[RANKS_MAX], places[RANKS_MAX];

static int value(int rank, int index)
{
    return serial * 7919 + rank * 1000003 + index;
}

/* `count` elements from `place` are the sum over ranks [first, end) of their input from `index`. */
static void expect(int place, int count, int first, int end, int index)
{
    for (int i = 0; i < count; i++) {
        int sum = 0;
        for (int rank = first; rank < end; rank++)
            sum += value(rank, index + i);
        CHECK_EQUAL(out[place + i], sum);
        out[place + i] = UNTOUCHED;
    }
}

static void expect_from_each(int count, int index)
{
    for (int rank = 0; rank < world_size; rank++)
        expect(rank * count, count, rank, rank + 1, index);
}

static void barrier(UNUSED int count)
{
    MPI_Barrier(WORLD);
}

static void bcast(int count)
{
    MPI_Bcast(world_rank == root ? in : out, count, MPI_INT, root, WORLD);
    expect(0, world_rank == root ? 0 : count, root, root + 1, 0);
}

static void reduce(int count)
{
    MPI_Reduce(in, out, count, MPI_INT, MPI_SUM, root, WORLD);
    expect(0, world_rank == root ? count : 0, 0, world_size, 0);
}

static void allreduce(int count)
{
    MPI_Allreduce(in, out, count, MPI_INT, MPI_SUM, WORLD);
    expect(0, count, 0, world_size, 0);
}

static void reduce_scatter(int count)
{
    MPI_Reduce_scatter_block(in, out, count, MPI_INT, MPI_SUM, WORLD);
    expect(0, count, 0, world_size, world_rank * count);
    MPI_Reduce_scatter(in, out, counts, MPI_INT, MPI_SUM, WORLD);
    expect(0, counts[world_rank], 0, world_size, places[world_rank]);
}

static void scan(int count)
{
    MPI_Scan(in, out, count, MPI_INT, MPI_SUM, WORLD);
    expect(0, count, 0, world_rank + 1, 0);
    MPI_Exscan(in, out, count, MPI_INT, MPI_SUM, WORLD);
    expect(0, world_rank ? count : 0, 0, world_rank, 0);
}

static void gather(int count)
{
    MPI_Gather(in, count, MPI_INT, out, count, MPI_INT, root, WORLD);
    expect_from_each(world_rank == root ? count : 0, 0);
    MPI_Gatherv(in, counts[world_rank], MPI_INT, out, counts, places, MPI_INT, root, WORLD);
    for (int rank = 0; world_rank == root && rank < world_size; rank++)
        expect(places[rank], counts[rank], rank, rank + 1, 0);
}

static void scatter(int count)
{
    MPI_Scatter(in, count, MPI_INT, out, count, MPI_INT, root, WORLD);
    expect(0, count, root, root + 1, world_rank * count);
    MPI_Scatterv(in, counts, places, MPI_INT, out, counts[world_rank], MPI_INT, root, WORLD);
    expect(0, counts[world_rank], root, root + 1, places[world_rank]);
}

static void allgather(int count)
{
    MPI_Allgather(in, count, MPI_INT, out, count, MPI_INT, WORLD);
    expect_from_each(count, 0);
    MPI_Allgatherv(in, counts[world_rank], MPI_INT, out, counts, places, MPI_INT, WORLD);
    for (int rank = 0; rank < world_size; rank++)
        expect(places[rank], counts[rank], rank, rank + 1, 0);
}

static void alltoall(int count)
{
    int own_counts[RANKS_MAX], own_places[RANKS_MAX];
    for (int rank = 0; rank < world_size; rank++) {
        own_counts[rank] = counts[world_rank];
        own_places[rank] = rank * counts[world_rank];
    }
    MPI_Alltoall(in, count, MPI_INT, out, count, MPI_INT, WORLD);
    expect_from_each(count, world_rank * count);
    MPI_Alltoallv(in, counts, places, MPI_INT, out, own_counts, own_places, MPI_INT, WORLD);
    expect_from_each(counts[world_rank], places[world_rank]);
}

static void alltoallw(int count)
{
    int even[RANKS_MAX], offsets[RANKS_MAX];
    MPI_Datatype types[RANKS_MAX];
    for (int rank = 0; rank < world_size; rank++) {
        even[rank] = count;
        offsets[rank] = rank * count * (int)sizeof(int);
        types[rank] = MPI_INT;
    }
    MPI_Alltoallw(in, even, offsets, types, out, even, offsets, types, WORLD);
    expect_from_each(count, world_rank * count);
}

static void nonblocking_barrier(UNUSED int count)
{
    MPI_Request request;
    MPI_Ibarrier(WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

/* Returns the messages that this rank sent. The v forms have shorter blocks for the odd ranks. */
static uint64_t run(void (*collective)(int count), int count)
{
    root = ++serial % world_size;
    for (int rank = 0, place = 0; rank < world_size; place += counts[rank++]) {
        counts[rank] = rank % 2 ? count / 2 : count;
        places[rank] = place;
    }
    for (int i = 0; i <= count * world_size; i++) {
        in[i] = value(world_rank, i);
        out[i] = UNTOUCHED;
    }
    const uint64_t before = counter_total(COUNTER_MESSAGES_SENT);
    collective(count);
    for (int i = 0; i <= count * world_size; i++)
        CHECK_EQUAL(out[i], UNTOUCHED);
    return counter_total(COUNTER_MESSAGES_SENT) - before;
}

int main(void)
{
    test_start(MPI_THREAD_SINGLE);
    CHECK(world_size <= RANKS_MAX);
    in = test_alloc((LONG * RANKS_MAX + 1) * sizeof *in);
    out = test_alloc((LONG * RANKS_MAX + 1) * sizeof *out);
    const int unless_pair = world_size == 2 ? SHARE_MOST : LONG; /* in a pair every block has one reader */
    const struct {
        void (*call)(int count);
        int most;
    } collectives[] = {
        {barrier, 1},           {bcast, unless_pair},    {reduce, unless_pair},   {allreduce, LONG},
        {reduce_scatter, LONG}, {scan, SCAN_MOST},       {gather, SHARE_MOST},    {scatter, SHARE_MOST},
        {alltoall, SHARE_MOST}, {alltoallw, SHARE_MOST}, {allgather, unless_pair}};
    static const int sizes[] = {1, 13, 128, 129, SCAN_MOST, SHARE_MOST, LONG};
    CHECK(run(nonblocking_barrier, 1) > 0); /* so the counter sees collectives */
    MPI_Barrier(WORLD);                     /* makes the shared buffer */
    for (size_t size = 0; size < COUNT_OF(sizes); size++)
        for (size_t i = 0; i < COUNT_OF(collectives); i++)
            for (int repeat = 0; repeat < 2 && sizes[size] <= collectives[i].most; repeat++)
                CHECK_EQUAL(run(collectives[i].call, sizes[size]), 0);
    free(in);
    free(out);
    return test_finish();
}
