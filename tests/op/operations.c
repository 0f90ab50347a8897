/* MPI_MINLOC and MPI_MAXLOC, predefined operations on derived types, users' operations, and bad arguments. */
#include "tests/support/test.h"

#include <limits.h>

enum { PAIRS = 700 };

static void number_store(char *to, MPI_Datatype type, int value)
{
    if (type == MPI_SHORT)
        *(short *)to = (short)value;
    else if (type == MPI_INT)
        *(int *)to = value;
    else if (type == MPI_LONG)
        *(long *)to = value;
    else if (type == MPI_FLOAT)
        *(float *)to = (float)value;
    else if (type == MPI_DOUBLE)
        *(double *)to = value;
    else
        *(long double *)to = value;
}

static long double number_load(const char *from, MPI_Datatype type)
{
    return type == MPI_SHORT    ? *(const short *)from
           : type == MPI_INT    ? *(const int *)from
           : type == MPI_LONG   ? *(const long *)from
           : type == MPI_FLOAT  ? *(const float *)from
           : type == MPI_DOUBLE ? *(const double *)from
                                : *(const long double *)from;
}

/* `pair` is laid out as a value and then an index of those C types. Ties take the lower index. */
static void locations(MPI_Datatype pair, MPI_Datatype value, MPI_Datatype index, MPI_Op op)
{
    MPI_Aint lb, extent, end;
    int index_size;
    MPI_Type_get_extent(pair, &lb, &extent);
    MPI_Type_get_true_extent(pair, &lb, &end);
    MPI_Type_size(index, &index_size);
    const MPI_Aint index_at = end - index_size;
    char *a = test_alloc(PAIRS * (size_t)extent), *b = test_alloc(PAIRS * (size_t)extent);
    for (int i = 0; i < PAIRS; i++) {
        number_store(a + i * extent, value, i % 3 - 1);
        number_store(a + i * extent + index_at, index, i % 7 - 3);
        number_store(b + i * extent, value, i % 5 - 2);
        number_store(b + i * extent + index_at, index, i % 4 - 2);
    }
    CHECK_EQUAL(MPI_Reduce_local(a, b, PAIRS, pair, op), MPI_SUCCESS);
    for (int i = 0; i < PAIRS; i++) {
        const int x = i % 3 - 1, y = i % 5 - 2;
        const bool first = x == y ? i % 7 - 3 < i % 4 - 2 : (x < y) == (op == MPI_MINLOC);
        CHECK_EQUAL(number_load(b + i * extent, value), first ? x : y);
        CHECK_EQUAL(number_load(b + i * extent + index_at, index), first ? i % 7 - 3 : i % 4 - 2);
    }
    CHECK_ERROR(MPI_Reduce_local(a, b, 1, pair, MPI_SUM), MPI_ERR_OP, "not defined for");
    free(a);
    free(b);
}

static void all_locations(MPI_Op op)
{
    locations(MPI_SHORT_INT, MPI_SHORT, MPI_INT, op);
    locations(MPI_2INT, MPI_INT, MPI_INT, op);
    locations(MPI_LONG_INT, MPI_LONG, MPI_INT, op);
    locations(MPI_FLOAT_INT, MPI_FLOAT, MPI_INT, op);
    locations(MPI_DOUBLE_INT, MPI_DOUBLE, MPI_INT, op);
    locations(MPI_LONG_DOUBLE_INT, MPI_LONG_DOUBLE, MPI_INT, op);
    locations(MPI_2INTEGER, MPI_INT, MPI_INT, op);
    locations(MPI_2REAL, MPI_FLOAT, MPI_FLOAT, op);
    locations(MPI_2DOUBLE_PRECISION, MPI_DOUBLE, MPI_DOUBLE, op);
}

static void derived_types(void)
{
    enum { BLOCKS = 1500, INTS = 3 * BLOCKS };
    static int a[INTS], b[INTS];
    MPI_Datatype spaced, mixed;
    MPI_Type_vector(BLOCKS, 2, 3, MPI_INT, &spaced);
    MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, 4}, (MPI_Datatype[]){MPI_INT, MPI_FLOAT},
                           &mixed);
    MPI_Type_commit(&spaced);
    MPI_Type_commit(&mixed);
    for (int i = 0; i < INTS; i++)
        a[i] = b[i] = i;
    CHECK_EQUAL(MPI_Reduce_local_c(a, b, 1, spaced, MPI_SUM), MPI_SUCCESS);
    for (int i = 0; i < INTS; i++)
        CHECK_EQUAL(b[i], i % 3 < 2 ? 2 * i : i);
    CHECK_ERROR(MPI_Reduce_local(a, b, 1, mixed, MPI_SUM), MPI_ERR_OP, "mixes basic types");
    MPI_Type_free(&spaced);
    MPI_Type_free(&mixed);
}

static void subtract(void *in, void *inout, int *length, MPI_Datatype *type)
{
    CHECK(*type == MPI_INT);
    for (int i = 0; i < *length; i++)
        ((int *)inout)[i] = ((int *)in)[i] - ((int *)inout)[i];
}

/* These two add up the counts that they are called with, in a type whose elements all lie at one address. */
static void tally(void *in, void *inout, int *length, MPI_Datatype *type)
{
    (void)in, (void)type;
    CHECK(*length > 0);
    *(int64_t *)inout += *length;
}

static void tally_large(void *in, void *inout, MPI_Count *length, MPI_Datatype *type)
{
    (void)in, (void)type;
    *(int64_t *)inout = *length;
}

static void users_operations(void)
{
    MPI_Op op;
    int commutes, values[] = {1, 2};
    MPI_Op_create(subtract, false, &op);
    MPI_Op_commutative(op, &commutes);
    MPI_Reduce_local((int[]){10, 30}, values, 2, MPI_INT, op);
    CHECK(!commutes && values[0] == 9 && values[1] == 28);
    MPI_Op_free(&op);
    CHECK(op == MPI_OP_NULL);

    const MPI_Count many = 3 * (MPI_Count)INT_MAX + 5;
    MPI_Datatype stacked;
    MPI_Type_create_resized(MPI_INT64_T, 0, 0, &stacked);
    MPI_Type_commit(&stacked);
    for (int large = 0; large < 2; large++) {
        int64_t total = 0;
        CHECK_EQUAL(large ? MPI_Op_create_c(tally_large, 7, &op) : MPI_Op_create(tally, 7, &op), MPI_SUCCESS);
        MPI_Op_commutative(op, &commutes);
        MPI_Reduce_local_c(&(int64_t){0}, &total, many, stacked, op);
        CHECK(commutes && total == many);
        MPI_Op_free(&op);
    }
    MPI_Type_free(&stacked);
}

static void bad_arguments(void)
{
    int a = 1, b = 2;
    MPI_Op op = MPI_SUM;
    CHECK_ERROR(MPI_Op_free(&op), MPI_ERR_OP, "MPI_SUM");
    CHECK_ERROR(MPI_Op_create(NULL, true, &op), MPI_ERR_ARG, "user_fn is NULL");
    CHECK_ERROR(MPI_Op_commutative(MPI_OP_NULL, &a), MPI_ERR_OP, "MPI_OP_NULL");
    CHECK_ERROR(MPI_Reduce_local(&a, &b, -1, MPI_INT, MPI_SUM), MPI_ERR_COUNT, "count is -1");
    CHECK_ERROR(MPI_Reduce_local(&a, &a, 1, MPI_INT, MPI_SUM), MPI_ERR_BUFFER, "both");
    CHECK_ERROR(MPI_Reduce_local(MPI_IN_PLACE, &b, 1, MPI_INT, MPI_SUM), MPI_ERR_BUFFER, "MPI_IN_PLACE");
    CHECK_ERROR(MPI_Reduce_local(&a, &b, 1, MPI_INT, (MPI_Op)MPI_INT), MPI_ERR_OP, "not an operation");
    CHECK(a == 1 && b == 2);
}

int main(void)
{
    test_start(MPI_THREAD_SINGLE);
    test_return_errors();
    all_locations(MPI_MINLOC);
    all_locations(MPI_MAXLOC);
    derived_types();
    users_operations();
    bad_arguments();
    return test_finish();
}
