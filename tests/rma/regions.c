/* Attached memory: any order of changes, under remote accesses, at a cost that does not grow with the number
 * of regions, and with the memory given back. */
#include "tests/rma/windows.h"

#include <time.h>

enum { CELLS = 200, CHANGES = 20000, FEW = 500, MANY = 50000, ROUNDS = 200, RATIO_MAX = 10 };

static Window window;
static char cells[MANY];

static bool is_reachable(int first, int count)
{
    char values[CELLS];
    MPI_Aint address;
    MPI_Get_address(&cells[first], &address);
    return MPI_Get(values, count, MPI_CHAR, world_rank, address, count, MPI_CHAR, window.win) == MPI_SUCCESS;
}

/* `owners` has, for each cell, the first cell of its region plus one, or 0. */
static void changes_follow_a_model(void)
{
    int owners[CELLS] = {0};
    uint64_t state = test_seed();
    for (int change = 0; change < CHANGES; change++) {
        const int count = 1 + (int)test_random(&state, 4),
                  first = (int)test_random(&state, CELLS - count + 1);
        int taken = 0;
        for (int i = first; i < first + count; i++)
            taken += owners[i] != 0;
        CHECK_EQUAL(is_reachable(first, count), taken == count);
        if (change % 3) {
            CHECK_EQUAL(MPI_Win_attach(window.win, &cells[first], count) == MPI_SUCCESS, !taken);
            for (int i = first; !taken && i < first + count; i++)
                owners[i] = first + 1;
        } else {
            CHECK_EQUAL(MPI_Win_detach(window.win, &cells[first]) == MPI_SUCCESS, owners[first] == first + 1);
            for (int i = first; i < CELLS && owners[i] == first + 1; i++)
                owners[i] = 0;
        }
    }
    for (int i = 0; i < CELLS; i++)
        if (owners[i] == i + 1)
            CHECK_EQUAL(MPI_Win_detach(window.win, &cells[i]), MPI_SUCCESS);
}

/* The least of several tries, in this thread's processor time. */
static double cost_of_the_lowest(void)
{
    double least = 1e9;
    for (int try = 0; try < 5; try++) {
        struct timespec start, end;
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
        for (int round = 0; round < ROUNDS; round++) {
            CHECK_EQUAL(MPI_Win_detach(window.win, &cells[round]), MPI_SUCCESS);
            CHECK_EQUAL(MPI_Win_attach(window.win, &cells[round], 1), MPI_SUCCESS);
        }
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &end);
        const double cost =
            (double)(end.tv_sec - start.tv_sec) + 1e-9 * (double)(end.tv_nsec - start.tv_nsec);
        least = cost < least ? cost : least;
    }
    return least;
}

static void many_cost_little_and_leave_nothing(void)
{
    const long before = heap_in_use();
    double few = 0;
    for (int i = 0; i < MANY; i++) {
        MPI_Win_attach(window.win, &cells[i], 1);
        if (i == FEW)
            few = cost_of_the_lowest();
    }
    CHECK(cost_of_the_lowest() < RATIO_MAX * few);
    CHECK(is_reachable(MANY - CELLS, CELLS));
    for (int i = MANY; i--;)
        CHECK_EQUAL(MPI_Win_detach(window.win, &cells[i]), MPI_SUCCESS);
    CHECK(heap_in_use() - before < 8L * MANY);
}

static void read_until_told(void)
{
    for (int told = 0; !told; MPI_Iprobe(0, 0, MPI_COMM_WORLD, &told, MPI_STATUS_IGNORE)) {
        char values[64];
        for (size_t i = 0; i < sizeof values; i++)
            MPI_Get(&values[i], 1, MPI_CHAR, 0, window.starts[0], 1, MPI_CHAR, window.win);
        CHECK_EQUAL(MPI_Win_flush(0, window.win), MPI_SUCCESS);
    }
    MPI_Recv(NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

int main(void)
{
    test_start(MPI_THREAD_SINGLE);
    CHECK_EQUAL(world_size, 2);
    window = window_open(DYNAMIC, 1);
    MPI_Win_set_errhandler(window.win, MPI_ERRORS_RETURN);
    MPI_Win_lock_all(0, window.win);
    if (world_rank == 0) {
        changes_follow_a_model();
        many_cost_little_and_leave_nothing();
        MPI_Send(NULL, 0, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
    } else {
        read_until_told();
    }
    MPI_Win_unlock_all(window.win);
    window_close(&window);
    return test_finish();
}
