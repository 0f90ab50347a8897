/* A flush of all forgets idle targets, and finds each again that any thread has used. */
#include "tests/rma/windows.h"

#include "src/rma/outstanding.h"

enum { RANKS = 12, THREADS = 2, TURNS = 50 };

static Window window;

static int count_outstanding(void)
{
    const Win *win = window_from(window.win);
    int count = 0;
    for (const Target *target = outstanding_from(win, 0); target;
         target = outstanding_from(win, target->rank + 1))
        count++;
    return count;
}

static void count_at(int rank, int thread, int expected)
{
    int old = -1;
    MPI_Fetch_and_op(&(int){1}, &old, MPI_INT, rank, window.starts[rank] + thread * (MPI_Aint)sizeof old,
                     MPI_SUM, window.win);
    MPI_Win_flush_all(window.win);
    CHECK_EQUAL(old, expected);
}

static void count_at_a_late_rank(int thread)
{
    for (int turn = 0; turn < TURNS; turn++) {
        count_at(RANKS - 1 - thread, thread, turn + !thread);
        MPI_Win_flush_all(window.win);
    }
}

int main(void)
{
    test_start(MPI_THREAD_MULTIPLE);
    CHECK_EQUAL(world_size, RANKS);
    window = window_open(DYNAMIC, THREADS * sizeof(int));
    if (world_rank == 0) {
        MPI_Win_lock_all(0, window.win);
        for (int rank = 1; rank < RANKS; rank++)
            count_at(rank, 0, 0);
        MPI_Win_flush_all(window.win);
        CHECK(count_outstanding() < RANKS - 1 - THREADS);
        test_threads(THREADS, count_at_a_late_rank);
        MPI_Win_unlock_all(window.win);
    }
    window_close(&window);
    return test_finish();
}
