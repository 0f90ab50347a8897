/* MPICH's MPIX_ functions. With an argument, it calls one that is missing, which has to end the job. */
#include "tests/abi/mpich.h"
#include "tests/support/check.h"

static void nothing_has_failed(void)
{
    int rank, group, shrunk, comparison;
    MPI_Comm_rank(WORLD, &rank);
    int flag = rank ? 6 : 3;
    CHECK_EQUAL(MPIX_Comm_agree(WORLD, &flag), 0);
    CHECK_EQUAL(flag, 2);
    CHECK_EQUAL(MPIX_Comm_failure_ack(WORLD), 0);
    CHECK_EQUAL(class_of(MPIX_Comm_failure_ack(COMM_NULL)), ERR_COMM);
    CHECK_EQUAL(MPIX_Comm_failure_get_acked(WORLD, &group), 0);
    CHECK_EQUAL(group, GROUP_EMPTY);
    CHECK_EQUAL(MPIX_Comm_shrink(WORLD, &shrunk), 0);
    MPI_Comm_compare(WORLD, shrunk, &comparison);
    CHECK_EQUAL(comparison, CONGRUENT);
    MPI_Comm_free(&shrunk);
    CHECK_EQUAL(class_of(MPIX_Comm_revoke(WORLD)), ERR_UNSUPPORTED_OPERATION);
}

static void small_ones(void)
{
    int flag = 1, request, info, added;
    CHECK_EQUAL(MPIX_Query_cuda_support(), 0);
    CHECK(!MPIX_Comm_test_threadcomm(WORLD, &flag) && !flag);

    MPI_Grequest_start(NULL, NULL, NULL, NULL, &request);
    CHECK(!MPIX_Request_is_complete(request));
    MPI_Grequest_complete(request);
    CHECK(MPIX_Request_is_complete(request));
    MPI_Wait(&request, STATUS_IGNORE);

    char text[8];
    MPI_Info_create(&info);
    CHECK_EQUAL(MPIX_Info_set_hex(info, "key", "\x01\xfe", 2), 0);
    CHECK(MPIX_Info_set_hex(info, "key", text, 1 << 20) != 0);
    MPI_Info_get_string(info, "key", &(int){sizeof text}, text, &flag);
    CHECK(flag && strcmp(text, "01FE") == 0);
    MPI_Info_free(&info);

    MPI_Add_error_class(&added);
    CHECK_EQUAL(MPIX_Delete_error_class(added), 0);
    CHECK(MPIX_Delete_error_class(added) != 0);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_set_errhandler(SELF, ERRORS_RETURN);
    MPI_Comm_set_errhandler(WORLD, ERRORS_RETURN);
    if (argc > 1) {
        MPIX_Stream_create(INFO_NULL, &(int){0});
        puts("ran on");
    }
    nothing_has_failed();
    small_ones();
    return MPI_Finalize();
}
