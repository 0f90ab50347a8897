/* Each kind of nonblocking operation completes in one rank while all the others are outside MPI. */
#include "tests/progress/outside.h"

enum { LONG = 1 << 16 }; /* in ints, which makes a rendezvous */

static int *out, *in, last;
static MPI_Comm ring, twin;
static MPI_File file;

static void fill(void)
{
    for (int i = 0; i < world_size * LONG; i++) {
        out[i] = i + world_rank;
        in[i] = -1;
    }
}

/* Whether `count` ints from `first` on are those that `rank` has from 0 on. */
static void check_from(int rank, int first, int count)
{
    for (int i = 0; i < count; i++)
        CHECK_EQUAL(in[first + i], i + rank);
}

static void check_sums(void)
{
    for (int i = 0; i < LONG; i++)
        CHECK_EQUAL(in[i], i * world_size + world_size * last / 2);
}

static void run(void (*start)(MPI_Request *))
{
    MPI_Request request;
    fill();
    complete_outside(start, &request);
}

static void start_barrier(MPI_Request *request)
{
    MPI_Ibarrier(MPI_COMM_WORLD, request);
}

static void start_allreduce(MPI_Request *request)
{
    MPI_Iallreduce(out, in, LONG, MPI_INT, MPI_SUM, MPI_COMM_WORLD, request);
}

static void start_bcast(MPI_Request *request)
{
    MPI_Ibcast(stays_inside() ? out : in, LONG, MPI_INT, last, MPI_COMM_WORLD, request);
}

static void start_neighbours(MPI_Request *request)
{
    MPI_Ineighbor_allgather(out, LONG, MPI_INT, in, LONG, MPI_INT, ring, request);
}

static void start_persistent(MPI_Request *request)
{
    MPI_Start(request);
}

static void collectives(void)
{
    run(start_barrier);
    run(start_allreduce);
    check_sums();
    run(start_bcast);
    check_from(last, 0, stays_inside() ? 0 : LONG);

    MPI_Cart_create(MPI_COMM_WORLD, 1, &world_size, (int[]){true}, false, &ring);
    run(start_neighbours);
    check_from((world_rank + 1) % world_size, LONG, LONG);
    MPI_Comm_free(&ring);

    MPI_Request request;
    MPI_Allreduce_init(out, in, LONG, MPI_INT, MPI_SUM, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
    for (int round = 0; round < 2; round++) {
        fill();
        complete_outside(start_persistent, &request);
        check_sums();
    }
    MPI_Request_free(&request);
}

static void start_duplicate(MPI_Request *request)
{
    MPI_Comm_idup(MPI_COMM_WORLD, &twin, request);
}

static void start_exchange(MPI_Request *request)
{
    MPI_Isendrecv(out, LONG / 2, MPI_2INT, (world_rank + 1) % world_size, 0, in, LONG / 2, MPI_2INT,
                  (world_rank + last) % world_size, 0, twin, request);
}

static void exchange_on_a_duplicate(void)
{
    run(start_duplicate);
    run(start_exchange);
    check_from((world_rank + last) % world_size, 0, LONG);
    MPI_Comm_free(&twin);
}

/* The rest is between rank 0 and the last. */
static int partner(void)
{
    return world_rank == 0 ? last : stays_inside() ? 0 : MPI_PROC_NULL;
}

static int partition_count, partition_ints;
static bool outside_sends;

/* The requests are made here, so that their handshake too has to go on outside MPI. */
static void start_partitioned(MPI_Request *request)
{
    const bool sending = stays_inside() != outside_sends;
    if (sending)
        MPI_Psend_init(out, partition_count, partition_ints, MPI_INT, partner(), 0, MPI_COMM_WORLD,
                       MPI_INFO_NULL, request);
    else
        MPI_Precv_init(in, partition_count, partition_ints, MPI_INT, partner(), 0, MPI_COMM_WORLD,
                       MPI_INFO_NULL, request);
    MPI_Start(request);
    for (int i = 0; sending && i < partition_count; i++)
        MPI_Pready(i, *request);
}

static void partitions(int count, int ints)
{
    for (int side = 0; side < 2; side++) {
        MPI_Request request;
        partition_count = count;
        partition_ints = ints;
        outside_sends = side;
        fill();
        complete_outside(start_partitioned, &request);
        if (partner() != MPI_PROC_NULL && stays_inside() == outside_sends)
            check_from(partner(), 0, count * ints);
        MPI_Request_free(&request);
    }
}

/* The send keeps a freed communicator, so its end destroys that. */
static void start_buffered(MPI_Request *request)
{
    if (stays_inside()) {
        MPI_Irecv(in, LONG / 2, MPI_2INT, 0, 0, twin, request);
    } else {
        MPI_Bsend(out, LONG / 2, MPI_2INT, partner(), 0, twin);
        MPI_Buffer_iflush(request);
    }
    MPI_Comm_free(&twin);
}

static void buffered(void)
{
    void *buffer;
    int size;
    MPI_Comm_dup(MPI_COMM_WORLD, &twin);
    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
    run(start_buffered);
    check_from(0, 0, stays_inside() ? LONG : 0);
    MPI_Buffer_detach((void *)&buffer, &size);
}

/* The last rank has no request, so it watches for the data. */
static void one_sided(void)
{
    int *mark;
    MPI_Win window;
    MPI_Request request;
    MPI_Win_allocate(sizeof *mark, sizeof *mark, MPI_INFO_NULL, MPI_COMM_WORLD, (void *)&mark, &window);
    *mark = 0;
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_lock_all(0, window);
    if (world_rank == 0) {
        const int one = 1;
        MPI_Raccumulate(&one, 1, MPI_INT, last, 0, 1, MPI_INT, MPI_SUM, window, &request);
        outside_wait();
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    } else if (stays_inside()) {
        for (int seen = 0; !seen; MPI_Win_flush(last, window))
            MPI_Fetch_and_op(NULL, &seen, MPI_INT, last, 0, MPI_NO_OP, window);
        outside_post(0);
    }
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
}

static void start_write(MPI_Request *request)
{
    OK(MPI_File_iwrite_at_all(file, 0, out, LONG, MPI_INT, request));
}

static void start_split_read(MPI_Request *request)
{
    OK(MPI_File_read_at_all_begin(file, 0, in, LONG, MPI_INT));
    if (stays_inside())
        OK(MPI_File_read_at_all_end(file, in, MPI_STATUS_IGNORE));
    *request = MPI_REQUEST_NULL;
}

/* Every rank aggregates, in several windows. */
static void two_phases(const char *representation)
{
    file = open_world("file", SCRATCH);
    set_hint(file, "cb_buffer_size", "65536");
    set_cyclic_view(file, MPI_INT, representation);
    run(start_write);
    OK(MPI_File_sync(file));
    run(start_split_read);
    if (!stays_inside())
        OK(MPI_File_read_at_all_end(file, in, MPI_STATUS_IGNORE));
    check_from(world_rank, 0, LONG);
    OK(MPI_File_close(&file));
}

int main(int argc, char **argv)
{
    outside_start(argc, argv);
    last = world_size - 1;
    out = test_alloc(sizeof *out * world_size * LONG);
    in = test_alloc(sizeof *in * world_size * LONG);
    collectives();
    exchange_on_a_duplicate();
    partitions(100, 1);
    partitions(2, LONG);
    buffered();
    one_sided();
    two_phases("native");
    two_phases("external32");
    free(out);
    free(in);
    return outside_finish();
}
