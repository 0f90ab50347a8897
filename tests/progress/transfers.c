/* Matched messages of every kind complete while the other rank computes, whichever end that is. Each rank has
 * one core and keeps it busy, and the helper thread's patience is endless, so on a node only the waiting
 * rank's alerts can be the cause. */
#include "tests/progress/busy.h"

enum { LONG = 1 << 18, SHORT = 4, TAG = 7, ALERT_OVER_NANOSECONDS = 40000000 };

typedef struct {
    int count, stride;
    bool synchronous;
} Kind;

static int data[2 * LONG];

static const Kind kinds[] = {{LONG, 1, false}, {LONG, 2, false}, {LONG / 32, 2, false}, {SHORT, 1, true}};

static void finish_by_tests(MPI_Request *request)
{
    for (int done = 0; !done;)
        OK(MPI_Test(request, &done, MPI_STATUS_IGNORE));
}

static void start(const Kind *kind, MPI_Datatype type, bool sending, MPI_Request *request)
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
    MPI_Datatype type;
    MPI_Request request;
    OK(MPI_Type_vector(kind->count, 1, kind->stride, MPI_INT, &type));
    OK(MPI_Type_commit(&type));
    for (int i = 0; i < kind->count * kind->stride; i++)
        data[i] = sending ? i : -1;
    MPI_Barrier(MPI_COMM_WORLD);
    if (world_rank == 1)
        outside_wait();
    start(kind, type, sending, &request);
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
    if (world_rank == 1) {
        OK(MPI_Send(NULL, 0, MPI_BYTE, 0, TAG + 1, MPI_COMM_WORLD)); /* so that the route becomes shared */
        test_threads(1, send_short);
    }
    for (int i = 0; world_rank == 0 && i < 2; i++)
        OK(MPI_Recv(NULL, 0, MPI_BYTE, 1, TAG + i, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
    move(&kinds[0], world_rank == 1, false);
}

/* Rank 0 computes until rank 1 has finished its requests. */
static void finish_rank_1_first(int count, MPI_Request *requests)
{
    if (world_rank == 0)
        compute_until_posted();
    for (int i = 0, index; i < count; i++)
        OK(MPI_Waitany(count, requests, &index, MPI_STATUS_IGNORE));
    if (world_rank == 1)
        outside_post(0);
}

/* That channel carries the fragments too, long after its request to send was read. */
static void match_late_on_another_channel(void)
{
    MPI_Datatype type;
    MPI_Request request;
    OK(MPI_Type_vector(LONG, 1, 2, MPI_INT, &type));
    OK(MPI_Type_commit(&type));
    MPI_Barrier(MPI_COMM_WORLD);
    if (world_rank == 0) {
        OK(MPI_Probe(1, TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
        compute_for(ALERT_OVER_NANOSECONDS);
        OK(MPI_Irecv(data, 1, type, 1, TAG, MPI_COMM_WORLD, &request));
    } else {
        OK(MPI_Isend(data, 1, type, 0, TAG, MPI_COMM_WORLD, &request));
    }
    finish_rank_1_first(1, &request);
    OK(MPI_Type_free(&type));
}

static MPI_Comm others_comm;
static MPI_Request others_requests[2];

static void start_for_main(int thread)
{
    static _Atomic int started;
    OK(MPI_Issend(NULL, 0, MPI_BYTE, 0, thread, others_comm, &others_requests[thread]));
    for (started++; started < 2;) /* so that each has an endpoint of its own */
        sched_yield();
}

static void wait_for_other_threads_sends(void)
{
    OK(MPI_Comm_dup(MPI_COMM_WORLD, &others_comm));
    MPI_Barrier(MPI_COMM_WORLD);
    if (world_rank == 0) {
        for (int i = 0; i < 2; i++)
            OK(MPI_Irecv(NULL, 0, MPI_BYTE, 1, i, others_comm, &others_requests[i]));
        compute_for(ALERT_OVER_NANOSECONDS);
        outside_post(1);
    } else {
        outside_wait();
        test_threads(2, start_for_main);
    }
    finish_rank_1_first(2, others_requests);
    OK(MPI_Comm_free(&others_comm));
}

/* Halving takes two steps. They are short messages, for which the waiting rank raises only a hint. */
static void reduce(void)
{
    MPI_Request request;
    MPI_Barrier(MPI_COMM_WORLD);
    if (world_rank == 0)
        compute_for(ALERT_OVER_NANOSECONDS);
    else
        outside_wait();
    OK(MPI_Iallreduce(MPI_IN_PLACE, data, SHORT, MPI_INT, MPI_MAX, MPI_COMM_WORLD, &request));
    if (world_rank == 0)
        outside_post(1);
    finish_rank_1_first(1, &request);
}

int main(int argc, char **argv)
{
    keep_to_one_core();
    const int level = outside_start(argc, argv);
    if (level == MPI_THREAD_MULTIPLE) {
        wait_for_other_threads_sends();
        move_on_another_channel();
        match_late_on_another_channel();
    }
    reduce();
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        move(&kinds[i], world_rank == 0, i % 2);
        move(&kinds[i], world_rank == 1, i % 2);
    }
    return outside_finish();
}
