/* Matched messages of every kind complete while the other rank computes, whichever end that is. Each rank has
 * one core and keeps it busy, and the helper thread's patience is endless, so on a node only the waiting rank's
 * alerts can be the cause. */
#include "tests/progress/busy.h"

enum { LONG = 1 << 18, SHORT = 4, TAG = 7 };

typedef struct {
    int count, stride;
    bool synchronous;
} Kind;

static const Kind kinds[] = {{LONG, 1, false}, {LONG, 2, false}, {LONG / 32, 2, false}, {SHORT, 1, true}};

static void finish_by_tests(MPI_Request *request)
{
    for (int done = 0; !done;)
        OK(MPI_Test(request, &done, MPI_STATUS_IGNORE));
}

static void start(const Kind *kind, MPI_Datatype type, int *data, bool sending, MPI_Request *request)
{
    const int other = 1 - world_rank;
    if (sending)
        OK((kind->synchronous ? MPI_Issend : MPI_Isend)(data, 1, type, other, TAG, MPI_COMM_WORLD, request));
    else
        OK(MPI_Irecv(data, 1, type, other, TAG, MPI_COMM_WORLD, request));
}

/* Rank 0 starts and computes. Rank 1 then starts, and finishes before rank 0 is back. */
static void move(const Kind *kind, bool sending, bool testing)
{
    static int data[2 * LONG];
    MPI_Datatype type;
    MPI_Request request;
    OK(MPI_Type_vector(kind->count, 1, kind->stride, MPI_INT, &type));
    OK(MPI_Type_commit(&type));
    for (int i = 0; i < kind->count * kind->stride; i++)
        data[i] = sending ? i : -1;
    MPI_Barrier(MPI_COMM_WORLD);
    if (world_rank == 1)
        outside_wait();
    start(kind, type, data, sending, &request);
    if (world_rank == 0) {
        outside_post(1);
        compute_until_posted();
    }
    if (testing)
        finish_by_tests(&request);
    else
        OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    if (world_rank == 1)
        outside_post(0);
    for (int i = 0; !sending && i < kind->count * kind->stride; i++)
        CHECK_EQUAL(data[i], i % kind->stride ? -1 : i);
    OK(MPI_Type_free(&type));
}

static void send_short(UNUSED int thread)
{
    OK(MPI_Send(NULL, 0, MPI_BYTE, 0, TAG, MPI_COMM_WORLD));
}

/* The tag is bound to another thread's channel, which so carries the request to send. */
static void move_on_another_channel(void)
{
    if (world_rank == 1)
        test_threads(1, send_short);
    else
        OK(MPI_Recv(NULL, 0, MPI_BYTE, 1, TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
    move(&kinds[0], world_rank == 1, false);
}

int main(int argc, char **argv)
{
    keep_to_one_core();
    const int level = outside_start(argc, argv);
    if (level == MPI_THREAD_MULTIPLE)
        move_on_another_channel();
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        move(&kinds[i], world_rank == 0, i % 2);
        move(&kinds[i], world_rank == 1, i % 2);
    }
    return outside_finish();
}
