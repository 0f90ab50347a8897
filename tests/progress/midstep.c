/* A test that comes while the helper thread is in the last step of an operation finds the operation complete.
 */
#include "tests/progress/outside.h"

#include <stdatomic.h>

enum { STEP_MICROSECONDS = 20000 };

static _Atomic bool in_step;

static void add_slowly(void *in, void *inout, __attribute__((unused)) int *count,
                       __attribute__((unused)) MPI_Datatype *type)
{
    in_step = true;
    usleep(STEP_MICROSECONDS);
    *(int *)inout += *(int *)in;
}

int main(int argc, char **argv)
{
    outside_start(argc, argv);
    MPI_Op op;
    MPI_Request request;
    int one = 1, sum = 0, done = 0;
    OK(MPI_Op_create(add_slowly, 1, &op));
    if (world_rank == 1)
        outside_wait();
    OK(MPI_Ireduce(&one, &sum, 1, MPI_INT, op, 0, MPI_COMM_WORLD, &request));
    if (world_rank == 0) {
        outside_post(1);
        while (!in_step)
            usleep(100);
        OK(MPI_Test(&request, &done, MPI_STATUS_IGNORE));
        CHECK(done && sum == 2);
    }
    OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    OK(MPI_Op_free(&op));
    return outside_finish();
}
