/* A callback runs once, however its attachment, its operation's end and a cancel fall in different threads.
 */
#include "tests/continue/counting.h"

#include <sched.h>

enum { THREADS = 3, ROUNDS = 600 };

typedef struct {
    int tag;
    _Atomic(MPI_Request) to_complete;
    _Atomic int to_send;
} Pair;

static Pair pairs[THREADS];
static MPI_Request shared;

/* The partner ends each operation as soon as it hears of it. */
static void end_operations(Pair *pair)
{
    for (int ended = 0; ended < 2 * ROUNDS;) {
        MPI_Request request = atomic_exchange(&pair->to_complete, MPI_REQUEST_NULL);
        const int send = atomic_exchange(&pair->to_send, 0);
        if (request != MPI_REQUEST_NULL)
            MPI_Grequest_complete(request);
        if (send) {
            signal_rank(0, pair->tag);
            MPI_Iprobe(0, THREADS, MPI_COMM_WORLD, &(int){0}, MPI_STATUS_IGNORE);
        }
        ended += send + (request != MPI_REQUEST_NULL);
        sched_yield();
    }
}

static void await_call(const Seen *seen)
{
    while (!seen->calls)
        MPI_Iprobe(0, THREADS, MPI_COMM_WORLD, &(int){0}, MPI_STATUS_IGNORE);
    CHECK_EQUAL(seen->calls, 1);
}

static void attach_to_operations(Pair *pair)
{
    for (int round = 0; round < ROUNDS; round++) {
        Seen seen[2] = {0};
        MPI_Request requests[2];
        int value, cancelled;
        MPI_Grequest_start(NULL, NULL, NULL, NULL, &requests[0]);
        pair->to_complete = requests[0];
        attach(&requests[0], &seen[0], shared);
        MPI_Irecv(&value, round % 3 > 0, MPI_INT, 0, pair->tag, MPI_COMM_WORLD, &requests[1]);
        pair->to_send = 1;
        attach(&requests[1], &seen[1], shared);
        for (int i = 0; i < round % 4; i++)
            sched_yield();
        MPI_Cancel(&requests[1]);
        await_call(&seen[0]);
        await_call(&seen[1]);
        MPI_Test_cancelled(&seen[1].status, &cancelled);
        if (cancelled)
            await_rank(0, pair->tag);
    }
}

static void take_part(int thread)
{
    (thread % 2 ? end_operations : attach_to_operations)(&pairs[thread / 2]);
}

int main(void)
{
    test_start(MPI_THREAD_MULTIPLE);
    shared = started_continuations(0);
    for (int i = 0; i < THREADS; i++)
        pairs[i] = (Pair){i, MPI_REQUEST_NULL, 0};
    test_threads(2 * THREADS, take_part);
    MPI_Wait(&shared, MPI_STATUS_IGNORE);
    MPI_Request_free(&shared);
    return test_finish();
}
