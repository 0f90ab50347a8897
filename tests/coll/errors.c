/* Bad arguments, and ranks that disagree on sizes. */
#include "tests/coll/forms.h"

enum { RANKS_MAX = 8, LONG = 20000, UNTOUCHED = -7 };

static int sent[RANKS_MAX * LONG], received[RANKS_MAX * LONG + 1];

static void check_arguments(Form form, MPI_Comm comm)
{
    int *in = sent, *out = received;
    int ones[RANKS_MAX] = {1, 1, 1, 1, 1, 1, 1, 1}, bad[RANKS_MAX] = {1, -2},
        places[RANKS_MAX] = {0, 1, 2, 3, 4, 5, 6, 7};
    MPI_Datatype loose, types[RANKS_MAX] = {MPI_INT, MPI_DATATYPE_NULL};
    MPI_Type_contiguous(2, MPI_INT, &loose);
    CHECK_ERROR(IN_FORM(form, Barrier, Ibarrier, , MPI_COMM_NULL), MPI_ERR_COMM, "MPI_COMM_NULL");
    CHECK_ERROR(IN_FORM(form, Bcast, Ibcast, , in, 1, MPI_INT, world_size, comm), MPI_ERR_ROOT, "root is");
    CHECK_ERROR(IN_FORM(form, Bcast, Ibcast, , in, 1, MPI_INT, MPI_ROOT, comm), MPI_ERR_ROOT, "root is");
    CHECK_ERROR(IN_FORM(form, Bcast, Ibcast, , in, -1, MPI_INT, 0, comm), MPI_ERR_COUNT, "count is -1");
    CHECK_ERROR(IN_FORM(form, Bcast, Ibcast, _c, in, INT64_MAX, MPI_INT, 0, comm), MPI_ERR_COUNT, "count");
    CHECK_ERROR(IN_FORM(form, Bcast, Ibcast, , NULL, 1, MPI_INT, 0, comm), MPI_ERR_BUFFER, "buffer is NULL");
    CHECK_ERROR(IN_FORM(form, Bcast, Ibcast, , in, 1, loose, 0, comm), MPI_ERR_TYPE, "commit");
    CHECK_ERROR(IN_FORM(form, Reduce, Ireduce, , in, out, 1, MPI_INT, MPI_SUM, -1, comm), MPI_ERR_ROOT,
                "root is -1");
    CHECK_ERROR(IN_FORM(form, Reduce, Ireduce, , MPI_IN_PLACE, out, 1, MPI_INT, MPI_SUM, !world_rank, comm),
                MPI_ERR_BUFFER, "sendbuf is MPI_IN_PLACE");
    CHECK_ERROR(IN_FORM(form, Allreduce, Iallreduce, , in, out, 1, MPI_FLOAT, MPI_BAND, comm), MPI_ERR_OP,
                "MPI_FLOAT");
    CHECK_ERROR(IN_FORM(form, Allreduce, Iallreduce, , in, out, 1, MPI_INT, MPI_OP_NULL, comm), MPI_ERR_OP,
                "MPI_OP_NULL");
    CHECK_ERROR(IN_FORM(form, Allreduce, Iallreduce, , in, out, -3, MPI_INT, MPI_SUM, comm), MPI_ERR_COUNT,
                "count is -3");
    CHECK_ERROR(IN_FORM(form, Allreduce, Iallreduce, , in, in, 1, MPI_INT, MPI_SUM, comm), MPI_ERR_BUFFER,
                "same memory");
    CHECK_ERROR(IN_FORM(form, Allreduce, Iallreduce, , NULL, out, 1, MPI_INT, MPI_SUM, comm), MPI_ERR_BUFFER,
                "sendbuf is NULL");
    CHECK_ERROR(IN_FORM(form, Allreduce, Iallreduce, , in, MPI_IN_PLACE, 1, MPI_INT, MPI_SUM, comm),
                MPI_ERR_BUFFER, "recvbuf is MPI_IN_PLACE");
    CHECK_ERROR(IN_FORM(form, Scan, Iscan, , in, out, 1, MPI_INT, MPI_REPLACE, comm), MPI_ERR_OP,
                "MPI_REPLACE");
    CHECK_ERROR(IN_FORM(form, Reduce_scatter, Ireduce_scatter, , in, out, bad, MPI_INT, MPI_SUM, comm),
                MPI_ERR_COUNT, "recvcounts[1] is -2");
    CHECK_ERROR(IN_FORM(form, Gather, Igather, , in, -1, MPI_INT, out, 1, MPI_INT, 0, comm), MPI_ERR_COUNT,
                "sendcount is -1");
    CHECK_ERROR(IN_FORM(form, Scatter, Iscatter, , in, 1, MPI_INT, out, 1, MPI_DATATYPE_NULL, 0, comm),
                MPI_ERR_TYPE, "recvtype");
    CHECK_ERROR(IN_FORM(form, Allgather, Iallgather, , out + world_rank, 1, MPI_INT, out, 1, MPI_INT, comm),
                MPI_ERR_BUFFER, "same memory");
    CHECK_ERROR(IN_FORM(form, Allgatherv, Iallgatherv, , in, 1, MPI_INT, out, NULL, places, MPI_INT, comm),
                MPI_ERR_ARG, "recvcounts is NULL");
    CHECK_ERROR(IN_FORM(form, Alltoall, Ialltoall, _c, in, INT64_MAX, MPI_BYTE, out, 1, MPI_INT, comm),
                MPI_ERR_COUNT, "sendbuf");
    CHECK_ERROR(
        IN_FORM(form, Alltoallv, Ialltoallv, , in, ones, NULL, MPI_INT, out, ones, places, MPI_INT, comm),
        MPI_ERR_ARG, "send displacements");
    CHECK_ERROR(
        IN_FORM(form, Alltoallw, Ialltoallw, , in, ones, places, types, out, ones, places, types, comm),
        MPI_ERR_TYPE, "recvtypes");
    CHECK_ERROR(IN_FORM(form, Neighbor_alltoall, Ineighbor_alltoall, , in, 1, MPI_INT, out, 1, MPI_INT, comm),
                MPI_ERR_TOPOLOGY, "no topology");
    MPI_Type_free(&loose);
}

static void check_requests(void)
{
    MPI_Request request;
    CHECK_ERROR(MPI_Ibarrier(MPI_COMM_WORLD, NULL), MPI_ERR_ARG, "request is NULL");
    if (world_rank == 1)
        MPI_Recv(NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Ibarrier(MPI_COMM_WORLD, &request);
    if (world_rank == 0) {
        CHECK_ERROR(MPI_Cancel(&request), MPI_ERR_REQUEST, "a nonblocking collective");
        CHECK_ERROR(MPI_Request_free(&request), MPI_ERR_REQUEST, "a nonblocking collective");
        MPI_Send(NULL, 0, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
    }
    CHECK_EQUAL(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_SUCCESS);
}

static void check_intercommunicator(void)
{
    MPI_Comm half, both;
    MPI_Comm_split(MPI_COMM_WORLD, world_rank % 2, 0, &half);
    MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, 1 - world_rank % 2, 0, &both);
    CHECK_ERROR(MPI_Exscan(sent, received, 1, MPI_INT, MPI_SUM, both), MPI_ERR_COMM, "intercommunicator");
    CHECK_ERROR(MPI_Allreduce(MPI_IN_PLACE, received, 1, MPI_INT, MPI_SUM, both), MPI_ERR_BUFFER,
                "MPI_IN_PLACE");
    CHECK_ERROR(MPI_Bcast(sent, 1, MPI_INT, world_size - 1, both), MPI_ERR_ROOT, "remote group");
    MPI_Comm_free(&both);
    MPI_Comm_free(&half);
}

/* Rank 1 has room for `room` numbers in all. It fails, or with no room some rank does, and the communicator
 * still works. */
static void expect_truncation(int error, int room, MPI_Comm comm)
{
    if ((world_rank == 1 && room) || error)
        CHECK_ERROR(error, MPI_ERR_TRUNCATE, "");
    for (int i = room; world_rank == 1 && i <= world_size * LONG; i += i < room + 16 ? 1 : 101)
        CHECK_EQUAL(received[i], UNTOUCHED);
    for (int i = 0; i < room; i++)
        received[i] = UNTOUCHED;
    int sums[2] = {1, error != MPI_SUCCESS};
    CHECK_EQUAL(MPI_Allreduce(MPI_IN_PLACE, sums, 2, MPI_INT, MPI_SUM, comm), MPI_SUCCESS);
    CHECK_EQUAL(sums[0], world_size);
    CHECK(sums[1] > 0);
}

/* Rank 1 gives `few` where the others give `many`. */
static void check_truncation(Form form, MPI_Comm comm, int few, int many)
{
    int *in = sent, *out = received;
    const int n = world_rank == 1 ? few : many, all = world_size * few;
    expect_truncation(IN_FORM(form, Bcast, Ibcast, , out, n, MPI_INT, 0, comm), few, comm);
    expect_truncation(IN_FORM(form, Allreduce, Iallreduce, , in, out, n, MPI_INT, MPI_SUM, comm), few, comm);
    expect_truncation(IN_FORM(form, Gather, Igather, , in, n, MPI_INT, out, n, MPI_INT, 1, comm), all, comm);
    expect_truncation(IN_FORM(form, Scatter, Iscatter, , in, n, MPI_INT, out, n, MPI_INT, 0, comm), few,
                      comm);
    expect_truncation(IN_FORM(form, Allgather, Iallgather, , in, n, MPI_INT, out, n, MPI_INT, comm), all,
                      comm);
    expect_truncation(IN_FORM(form, Alltoall, Ialltoall, , in, n, MPI_INT, out, n, MPI_INT, comm), all, comm);
    expect_truncation(
        IN_FORM(form, Reduce_scatter_block, Ireduce_scatter_block, , in, out, n, MPI_INT, MPI_SUM, comm), few,
        comm);
    if (few < LONG / 2 && many > LONG / 2)
        return;
    expect_truncation(IN_FORM(form, Scan, Iscan, , in, out, n, MPI_INT, MPI_SUM, comm), few, comm);
    expect_truncation(IN_FORM(form, Reduce, Ireduce, , in, out, n, MPI_INT, MPI_SUM, 1, comm), few, comm);
}

static void check_pair_truncation(void)
{
    MPI_Comm pair;
    int out[2];
    MPI_Comm_split(MPI_COMM_WORLD, world_rank < 2 ? 0 : MPI_UNDEFINED, 0, &pair);
    if (pair == MPI_COMM_NULL)
        return;
    CHECK_EQUAL(MPI_Allreduce(sent, out, 1, MPI_INT, MPI_SUM, pair), MPI_SUCCESS);
    CHECK_ERROR(MPI_Allreduce(sent, out, 1 + world_rank, MPI_INT, MPI_SUM, pair), MPI_ERR_TRUNCATE,
                world_rank ? "4 bytes were sent where 8" : "8 bytes were sent, but");
    CHECK_EQUAL(MPI_Allreduce(sent, out, 2, MPI_INT, MPI_SUM, pair), MPI_SUCCESS);
    MPI_Comm_free(&pair);
}

/* Sizes that lead to different algorithms leave some ranks waiting, so the one that is told ends the job. */
static void check_truncation_across_algorithms(bool scan, int few)
{
    const int n = world_rank == 1 ? few : LONG;
    const int error = scan ? MPI_Scan(sent, received, n, MPI_INT, MPI_SUM, MPI_COMM_WORLD)
                           : MPI_Reduce(sent, received, n, MPI_INT, MPI_SUM, 1, MPI_COMM_WORLD);
    if (world_rank == 1) {
        CHECK_ERROR(error, MPI_ERR_TRUNCATE, "disagree");
        CHECK_EQUAL(received[n], UNTOUCHED);
        MPI_Abort(MPI_COMM_WORLD, 0);
    }
    MPI_Barrier(MPI_COMM_WORLD);
}

int main(int argc, char **argv)
{
    test_start(MPI_THREAD_SINGLE);
    CHECK(world_size <= RANKS_MAX);
    test_return_errors();
    for (int i = 0; i <= world_size * LONG; i++)
        received[i] = UNTOUCHED;
    if (argc > 1)
        check_truncation_across_algorithms(strcmp(argv[1], "scan") == 0, argc > 2 ? LONG - 1 : 3);
    for (Form form = 0; form < FORMS; form++) {
        check_truncation(form, MPI_COMM_WORLD, 2, 5);
        check_truncation(form, MPI_COMM_WORLD, 0, 1);
        check_truncation(form, MPI_COMM_WORLD, 3, LONG);
        check_truncation(form, MPI_COMM_WORLD, LONG - 1, LONG);
        check_arguments(form, MPI_COMM_WORLD);
    }
    check_pair_truncation();
    check_requests();
    check_intercommunicator();
    return test_finish();
}
