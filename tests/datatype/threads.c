/* Threads derive types from a shared one, and free them while their messages are pending. */
#include "tests/support/test.h"

enum { THREADS = 4, ROUNDS = 200, ITEMS = 40 };

static MPI_Datatype shared, kinds[THREADS];

static void exchange(int thread)
{
    MPI_Type_create_f90_real(10, 10, &kinds[thread]);
    for (int round = 0; round < ROUNDS; round++) {
        int from[4 * ITEMS], to[4 * ITEMS] = {0};
        for (int i = 0; i < 4 * ITEMS; i++)
            from[i] = 1 + i + round + thread;
        MPI_Datatype own;
        MPI_Request requests[2];
        MPI_Type_contiguous(ITEMS, shared, &own);
        MPI_Type_commit(&own);
        MPI_Type_set_name(shared, "shared");
        MPI_Irecv(to, 1, own, 1 - world_rank, thread, MPI_COMM_WORLD, &requests[0]);
        MPI_Type_free(&own);
        MPI_Isend(from, ITEMS, shared, 1 - world_rank, thread, MPI_COMM_WORLD, &requests[1]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        for (int i = 0; i < 4 * ITEMS; i++)
            CHECK_EQUAL(to[i], i % 4 == 0 || i % 4 == 3 ? from[i] : 0);
    }
}

int main(void)
{
    test_start(MPI_THREAD_MULTIPLE);
    MPI_Type_vector(2, 1, 3, MPI_INT, &shared);
    MPI_Type_commit(&shared);
    test_threads(THREADS, exchange);
    for (int thread = 1; thread < THREADS; thread++)
        CHECK(kinds[thread] == kinds[0]);
    MPI_Type_free(&shared);
    return test_finish();
}
