/* Reductions of Fortran's logicals give the value for true that the binding has stated: here Intel's -1. */
#include "tests/support/test.h"

enum { COUNT = 4 };

static const struct {
    MPI_Op op;
    int wanted[COUNT];
} cases[] = {{MPI_LAND, {0, 0, 0, -1}}, {MPI_LOR, {0, -1, -1, -1}}, {MPI_LXOR, {0, -1, -1, 0}}};

static void test_logicals(MPI_Op op, const int *wanted)
{
    int own[COUNT], result[COUNT], *place;
    for (int i = 0; i < COUNT; i++)
        own[i] = -(i >> world_rank & 1);
    MPI_Allreduce(own, result, COUNT, MPI_LOGICAL, op, MPI_COMM_WORLD);
    CHECK(memcmp(result, wanted, sizeof result) == 0);

    MPI_Win win;
    MPI_Win_allocate(sizeof own, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &place, &win);
    memcpy(place, own, sizeof own);
    MPI_Win_fence(0, win);
    MPI_Accumulate(own, COUNT, MPI_LOGICAL4, !world_rank, 0, COUNT, MPI_LOGICAL4, op, win);
    MPI_Win_fence(0, win);
    CHECK(memcmp(place, wanted, sizeof own) == 0);
    MPI_Win_free(&win);
}

static void test_other_types_keep_1(void)
{
    int integer = 2;
    int16_t short_logical = 2;
    MPI_Reduce_local(&(int){-1}, &integer, 1, MPI_INT, MPI_LAND);
    MPI_Reduce_local(&(int16_t){1}, &short_logical, 1, MPI_LOGICAL2, MPI_LAND);
    CHECK(integer == 1 && short_logical == 1);
}

int main(void)
{
    test_start(MPI_THREAD_SINGLE);
    int yes = -1, no = 0, is_set;
    CHECK_EQUAL(MPI_Abi_set_fortran_booleans(sizeof yes, &yes, &no), MPI_SUCCESS);
    yes = no = 7;
    MPI_Abi_get_fortran_booleans(sizeof yes, &yes, &no, &is_set);
    CHECK(is_set && yes == -1 && no == 0);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        test_logicals(cases[i].op, cases[i].wanted);
    test_other_types_keep_1();
    return test_finish();
}
