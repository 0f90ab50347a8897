/* The helper thread's timer stops once nothing is under way, also while receives are posted, and is slow
 * while a send waits for its match. */
#include "tests/progress/helper_thread.h"

enum { LONG = 1 << 20, SPAN_MICROSECONDS = 200000, SPANS = 25 };

static long helper_sleeps(void)
{
    return helper_status("\nvoluntary_ctxt_switches:");
}

static void check_settles(long most_in_a_span)
{
    for (int span = 0;; span++) {
        const long before = helper_sleeps();
        usleep(SPAN_MICROSECONDS);
        if (helper_sleeps() - before <= most_in_a_span)
            break;
        CHECK(span < SPANS);
    }
    MPI_Barrier(MPI_COMM_WORLD);
}

int main(void)
{
    static char out[LONG], in[LONG];
    MPI_Request requests[2];
    test_start(MPI_THREAD_MULTIPLE);
    const int other = 1 - world_rank;
    MPI_Isend(out, LONG, MPI_BYTE, other, 0, MPI_COMM_WORLD, &requests[0]);
    check_settles(10);
    MPI_Recv(in, LONG, MPI_BYTE, other, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);

    MPI_Irecv(in, LONG, MPI_BYTE, other, 1, MPI_COMM_WORLD, &requests[1]);
    check_settles(0);
    MPI_Send(out, LONG, MPI_BYTE, other, 1, MPI_COMM_WORLD);
    MPI_Wait(&requests[1], MPI_STATUS_IGNORE);
    return test_finish();
}
