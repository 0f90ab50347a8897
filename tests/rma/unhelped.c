/* Small accesses may not wait for a target that has no helper thread. */
#include "tests/p2p/outside.h"

#include "endpoints/helper.h"
#include "src/rma/window.h"

enum { LONG_COUNT = 1024 };

static int64_t memory[LONG_COUNT], ones[LONG_COUNT];

static void access_alone(MPI_Group other, MPI_Win win)
{
    int64_t fetched = 0;
    MPI_Win_start(other, 0, win);
    MPI_Accumulate(ones, 1, MPI_INT64_T, 1, 0, 1, MPI_INT64_T, MPI_SUM, win);
    MPI_Accumulate(ones, 1, MPI_INT64_T, 1, 0, 1, MPI_INT64_T, MPI_SUM, win);
    MPI_Accumulate(ones, LONG_COUNT, MPI_INT64_T, 1, 0, LONG_COUNT, MPI_INT64_T, MPI_SUM, win);
    MPI_Fetch_and_op(NULL, &fetched, MPI_INT64_T, 1, 0, MPI_NO_OP, win);
    MPI_Win_complete(win);
    CHECK_EQUAL(fetched, 3);
}

int main(void)
{
    test_start(MPI_THREAD_SINGLE);
    outside_start();
    for (int i = 0; i < LONG_COUNT; i++)
        ones[i] = 1;
    if (world_rank == 1)
        helper_stop();
    MPI_Win win;
    MPI_Win_create(memory, sizeof memory, sizeof *memory, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    const bool reachable = window_from(win)->on_node; /* or else the kernel denies cross-memory copies */
    MPI_Group world, other;
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_incl(world, 1, &(int){1 - world_rank}, &other);
    if (world_rank == 0) {
        access_alone(other, win);
        outside_release_other();
    } else {
        MPI_Win_post(other, 0, win);
        if (reachable)
            outside_wait();
        MPI_Win_wait(win);
        CHECK(memory[0] == 3 && memory[LONG_COUNT - 1] == 1);
    }
    MPI_Group_free(&other);
    MPI_Group_free(&world);
    MPI_Win_free(&win);
    return test_finish();
}
