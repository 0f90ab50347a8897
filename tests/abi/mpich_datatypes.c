/* The datatypes that only MPICH's ABI has, on two ranks. */
#include "tests/abi/mpich.h"
#include "tests/support/check.h"

static void each_is_itself(int type, const char *name, int size)
{
    char found_name[128];
    int found, copy;
    MPI_Type_get_name(type, found_name, &found);
    CHECK(strcmp(found_name, name) == 0);
    MPI_Type_size(type, &found);
    CHECK_EQUAL(found, size);
    MPI_Type_dup(type, &copy);
    MPI_Type_get_contents(copy, 0, 0, 1, NULL, NULL, &found);
    CHECK_EQUAL(found, type);
    MPI_Type_free(&copy);
}

static unsigned combined(uint16_t a, int op, uint16_t b, int type)
{
    CHECK_EQUAL(MPI_Reduce_local(&a, &b, 1, type, op), 0);
    return b;
}

static void short_floats_reduce(void)
{
    uint16_t half = 0x3c00, brain = 0x3f80; /* 1.0 */
    MPI_Allreduce(IN_PLACE, &half, 1, C_FLOAT16, SUM, WORLD);
    MPI_Allreduce(IN_PLACE, &brain, 1, BFLOAT16, SUM, WORLD);
    CHECK(half == 0x4000 && brain == 0x4000);
    CHECK_EQUAL(combined(0x4040, PROD, 0xc000, BFLOAT16), 0xc0c0); /* 3 * -2 */
    CHECK_EQUAL(combined(0xc040, MIN, 0xc000, BFLOAT16), 0xc040);
    CHECK_EQUAL(combined(0xc040, MAX, 0xc000, BFLOAT16), 0xc000);
    CHECK_EQUAL(combined(0x4380, SUM, 0x3f80, BFLOAT16), 0x4380); /* 256 + 1 and 258 + 1 are ties */
    CHECK_EQUAL(combined(0x4381, SUM, 0x3f80, BFLOAT16), 0x4382);
    CHECK_EQUAL(combined(0x7f7f, SUM, 0x7f7f, BFLOAT16), 0x7f80);
    CHECK((combined(0x7f80, SUM, 0xff80, BFLOAT16) & 0x7fff) > 0x7f80); /* not a number */
    CHECK_EQUAL(class_of(MPI_Reduce_local(&half, &brain, 1, BFLOAT16, BAND)), ERR_OP);
}

static void check_bounds(int type, intptr_t lower, intptr_t upper)
{
    intptr_t start, extent;
    MPI_Type_get_extent(type, &start, &extent);
    CHECK_EQUAL(start, lower);
    CHECK_EQUAL(start + extent, upper);
    MPI_Type_free(&type);
}

static void markers_set_bounds(void)
{
    const int ones[] = {1, 1, 1, 1}, types[] = {LB, INT, UB, UB};
    const intptr_t places[] = {-4, 0, 8, 6};
    int type, sent[] = {1, 2, 3, 4}, received[2];
    MPI_Type_struct(4, ones, places, types, &type);
    MPI_Type_commit(&type);
    CHECK_EQUAL(MPI_Sendrecv(sent, 2, type, 0, 0, received, 2, INT, 0, 0, SELF, STATUS_IGNORE), 0);
    CHECK(received[0] == 1 && received[1] == 4);
    check_bounds(type, -4, 8);

    MPI_Type_struct(2, ones, places, types, &type);
    check_bounds(type, -4, 4);
    MPI_Type_struct(1, ones, &places[2], &types[2], &type);
    check_bounds(type, 8, 8);
    MPI_Type_struct(3, (int[]){0, 1, 0}, places, types, &type);
    check_bounds(type, 0, 4);
    MPI_Type_create_struct_c(2, (int64_t[]){1, 1}, (int64_t[]){4, 6}, &types[1], &type);
    check_bounds(type, 4, 6);
    CHECK(MPI_Type_struct(3, ones, (intptr_t[]){INTPTR_MIN, 0, 8}, types, &type) != 0);
    CHECK_EQUAL(type, DATATYPE_NULL);
}

static void markers_carry_no_data(void)
{
    int value = 5, old = 6, win, *base;
    CHECK_EQUAL(MPI_Sendrecv(&value, 3, UB, 0, 0, &old, 3, LB, 0, 0, SELF, STATUS_IGNORE), 0);
    CHECK_EQUAL(MPI_Allreduce(&value, &old, 1, UB, SUM, WORLD), 0);
    MPI_Win_allocate(sizeof value, 1, INFO_NULL, WORLD, &base, &win);
    MPI_Win_fence(0, win);
    CHECK_EQUAL(MPI_Fetch_and_op(&value, &old, UB, 0, 0, REPLACE, win), 0);
    MPI_Win_fence(0, win);
    MPI_Win_free(&win);
    CHECK_EQUAL(old, 6);
}

int main(void)
{
    MPI_Init(NULL, NULL);
    MPI_Comm_set_errhandler(SELF, ERRORS_RETURN);
    each_is_itself(REAL2, "MPI_REAL2", 2);
    each_is_itself(C_FLOAT16, "MPIX_C_FLOAT16", 2);
    each_is_itself(BFLOAT16, "MPIX_BFLOAT16", 2);
    each_is_itself(LB, "MPI_LB", 0);
    each_is_itself(UB, "MPI_UB", 0);
    short_floats_reduce();
    markers_set_bounds();
    markers_carry_no_data();
    return MPI_Finalize();
}
