/* Collectives that wait for another rank cost polls nothing, and keep what the program frees meanwhile. */
#include "endpoints/progress/operation.h"
#include "tests/support/test.h"

enum { PENDING = 2000, POLLS_MAX = 100000 };

static MPI_Request requests[PENDING];
static int values[PENDING][3];

static void add_ends(void *in, void *inout, int *count, MPI_Datatype *type)
{
    int size;
    CHECK_EQUAL(MPI_Type_size(*type, &size), MPI_SUCCESS);
    CHECK(size == 2 * sizeof(int) && *count == 1);
    for (int i = 0; i < 3; i += 2)
        ((int *)inout)[i] += ((int *)in)[i];
}

/* Every other one is persistent. */
static void start_all(MPI_Comm comm)
{
    for (int i = 0; i < PENDING; i++) {
        MPI_Datatype ends;
        MPI_Op op;
        MPI_Type_vector(2, 1, 2, MPI_INT, &ends);
        MPI_Type_commit(&ends);
        MPI_Op_create(add_ends, true, &op);
        values[i][0] = values[i][1] = values[i][2] = i;
        if (i % 2)
            MPI_Iallreduce(MPI_IN_PLACE, values[i], 1, ends, op, comm, &requests[i]);
        else
            MPI_Allreduce_init(MPI_IN_PLACE, values[i], 1, ends, op, comm, MPI_INFO_NULL, &requests[i]);
        MPI_Op_free(&op);
        MPI_Type_free(&ends);
        if (i % 2 == 0)
            MPI_Start(&requests[i]);
    }
}

static void check_polls_find_nothing_to_visit(void)
{
    for (int polls = 0, done; operations_can_advance(endpoint_of_thread()); polls++) {
        MPI_Test(&requests[0], &done, MPI_STATUS_IGNORE);
        CHECK(!done && polls < POLLS_MAX);
    }
}

int main(void)
{
    MPI_Comm comm;
    test_start(MPI_THREAD_SINGLE);
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    if (world_rank != 0)
        MPI_Barrier(MPI_COMM_WORLD);
    start_all(comm);
    MPI_Comm_free(&comm);
    if (world_rank == 0) {
        check_polls_find_nothing_to_visit();
        MPI_Barrier(MPI_COMM_WORLD);
    }
    MPI_Waitall(PENDING, requests, MPI_STATUSES_IGNORE);
    for (int i = 0; i < PENDING; i++) {
        CHECK(values[i][0] == i * world_size && values[i][1] == i && values[i][2] == i * world_size);
        if (i % 2 == 0)
            MPI_Request_free(&requests[i]);
    }
    return test_finish();
}
