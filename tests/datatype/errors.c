/* Bad arguments, limits and failed allocations: each gets its error, and the library goes on working. */
#include "endpoints/base/memory.h"
#include "src/datatype/datatype.h"
#include "tests/support/test.h"

static void bad_constructors(void)
{
    MPI_Datatype type = MPI_DATATYPE_NULL;
    const int ones[] = {1, 1};
    const MPI_Aint places[] = {0, 8};
    CHECK_ERROR(MPI_Type_contiguous(-1, MPI_INT, &type), MPI_ERR_COUNT, "count is -1");
    CHECK_ERROR(MPI_Type_contiguous(1, MPI_DATATYPE_NULL, &type), MPI_ERR_TYPE,
                "oldtype is MPI_DATATYPE_NULL");
    CHECK_ERROR(MPI_Type_contiguous(1, (MPI_Datatype)MPI_SUM, &type), MPI_ERR_TYPE, "not a datatype");
    CHECK_ERROR(MPI_Type_contiguous(1, MPI_INT, NULL), MPI_ERR_ARG, "newtype is NULL");
    CHECK_ERROR(MPI_Type_vector(-2, 1, 1, MPI_INT, &type), MPI_ERR_COUNT, "count is -2");
    CHECK_ERROR(MPI_Type_vector(2, -3, 1, MPI_INT, &type), MPI_ERR_ARG, "blocklength is -3");
    CHECK_ERROR(MPI_Type_indexed(-4, ones, ones, MPI_INT, &type), MPI_ERR_COUNT, "-4");
    CHECK_ERROR(MPI_Type_indexed(2, (int[]){1, -5}, ones, MPI_INT, &type), MPI_ERR_ARG, "lengths[1] is -5");
    CHECK_ERROR(MPI_Type_indexed(2, ones, NULL, MPI_INT, &type), MPI_ERR_ARG,
                "array_of_displacements is NULL");
    CHECK_ERROR(MPI_Type_create_struct(2, ones, places, NULL, &type), MPI_ERR_ARG, "array_of_types is NULL");
    CHECK_ERROR(MPI_Type_create_struct(2, ones, places, (MPI_Datatype[]){MPI_INT, MPI_DATATYPE_NULL}, &type),
                MPI_ERR_TYPE, "array_of_types[1]");
    CHECK_ERROR(MPI_Type_contiguous_c(INT64_MAX / 2, MPI_INT, &type), MPI_ERR_COUNT, "64 bits");
    CHECK_ERROR(MPI_Type_create_hvector(3, 1, INT64_MIN / 2, MPI_INT, &type), MPI_ERR_COUNT, "64 bits");
    CHECK_ERROR(MPI_Type_create_resized(MPI_INT, INT64_MAX, 1, &type), MPI_ERR_COUNT, "64 bits");
    CHECK(type == MPI_DATATYPE_NULL);
}

static int subarray(int size, int subsize, int start, int order)
{
    MPI_Datatype type;
    return MPI_Type_create_subarray(1, &size, &subsize, &start, order, MPI_INT, &type);
}

static int darray(int size, int rank, int distribution, int darg)
{
    MPI_Datatype type;
    return MPI_Type_create_darray(size, rank, 1, &(int){10}, &distribution, &darg, &(int){2}, MPI_ORDER_C,
                                  MPI_INT, &type);
}

static void bad_arrays(void)
{
    CHECK_ERROR(subarray(0, 0, 0, MPI_ORDER_C), MPI_ERR_ARG, "array_of_sizes[0] is 0");
    CHECK_ERROR(subarray(4, 5, 0, MPI_ORDER_C), MPI_ERR_ARG, "array_of_subsizes[0] is 5");
    CHECK_ERROR(subarray(4, 2, 3, MPI_ORDER_C), MPI_ERR_ARG, "array_of_starts[0] is 3");
    CHECK_ERROR(subarray(4, 2, 0, 99), MPI_ERR_ARG, "order is 99");
    CHECK_ERROR(darray(3, 0, MPI_DISTRIBUTE_CYCLIC, 1), MPI_ERR_ARG, "size is 3");
    CHECK_ERROR(darray(2, 2, MPI_DISTRIBUTE_CYCLIC, 1), MPI_ERR_RANK, "rank is 2");
    CHECK_ERROR(darray(2, 0, 99, 1), MPI_ERR_ARG, "array_of_distribs[0] is 99");
    CHECK_ERROR(darray(2, 0, MPI_DISTRIBUTE_BLOCK, 4), MPI_ERR_ARG, "array_of_dargs[0] is 4");
}

static void bad_uses(void)
{
    MPI_Datatype type, named = MPI_INT;
    int data[4] = {0}, packed[4], position = 0, unused;
    MPI_Comm self = MPI_COMM_SELF;
    MPI_Type_contiguous_c(2, MPI_INT, &type);
    CHECK_ERROR(MPI_Pack(data, 1, type, packed, 16, &position, self), MPI_ERR_TYPE, "not committed");
    MPI_Type_commit(&type);
    CHECK_ERROR(MPI_Pack(data, 2, type, packed, 15, &position, self), MPI_ERR_TRUNCATE, "outsize is 15");
    CHECK_ERROR(MPI_Unpack(packed, 7, &position, data, 1, type, self), MPI_ERR_TRUNCATE, "insize is 7");
    CHECK_ERROR(MPI_Pack(NULL, 1, type, packed, 16, &position, self), MPI_ERR_BUFFER, "NULL");
    CHECK_ERROR(MPI_Pack(data, -1, type, packed, 16, &position, self), MPI_ERR_COUNT, "count is -1");
    CHECK_ERROR(MPI_Pack(data, 1, type, packed, 16, &(int){17}, self), MPI_ERR_ARG, "position is 17");
    CHECK_ERROR(MPI_Pack(data, 1, type, packed, 16, &position, MPI_COMM_NULL), MPI_ERR_COMM, "MPI_COMM_NULL");
    CHECK_EQUAL(position, 0);
    CHECK_EQUAL(MPI_Pack_size(0, MPI_DATATYPE_NULL, self, &(int){0}), MPI_SUCCESS);
    CHECK_ERROR(MPI_Pack_size(1, MPI_DATATYPE_NULL, self, &(int){0}), MPI_ERR_TYPE, "MPI_DATATYPE_NULL");
    CHECK_ERROR(MPI_Pack_size_c(INT64_MAX / 4, type, self, &(MPI_Count){0}), MPI_ERR_COUNT, "64 bits");
    CHECK_ERROR(MPI_Pack_external_size("%s", 1, type, &(MPI_Aint){0}), MPI_ERR_UNSUPPORTED_DATAREP, "\"%s\"");
    CHECK_ERROR(MPI_Type_get_envelope(type, &unused, &unused, &unused, &unused), MPI_ERR_TYPE, "_c form");
    CHECK_ERROR(MPI_Type_get_contents_c(type, 0, 0, 0, 1, NULL, NULL, NULL, &named), MPI_ERR_ARG,
                "max_large_counts is 0");
    CHECK_ERROR(MPI_Type_get_contents(MPI_INT, 0, 0, 0, NULL, NULL, NULL), MPI_ERR_TYPE, "no contents");
    CHECK_ERROR(MPI_Get_count(MPI_STATUS_IGNORE, type, &unused), MPI_ERR_ARG, "status is NULL");
    CHECK_ERROR(MPI_Status_set_elements(&(MPI_Status){0}, type, -1), MPI_ERR_COUNT, "count is -1");
    CHECK_ERROR(MPI_Type_free(&named), MPI_ERR_TYPE, "MPI_INT");

    MPI_Datatype user, stale = type;
    MPI_Type_dup(type, &user);
    MPI_Type_free(&type);
    CHECK_ERROR(MPI_Type_free(&stale), MPI_ERR_TYPE, "already been freed");
    MPI_Type_free(&user);
}

static int make_with_many_allocations(MPI_Datatype old, bool array, MPI_Datatype *type)
{
    if (array)
        return MPI_Type_create_darray(2, 1, 1, &(int){11}, &(int){MPI_DISTRIBUTE_CYCLIC}, &(int){2},
                                      &(int){2}, MPI_ORDER_C, old, type);
    return MPI_Type_create_struct(3, (int[]){2, 1, 3}, (MPI_Aint[]){0, 100, 200},
                                  (MPI_Datatype[]){old, MPI_CHAR, old}, type);
}

/* The period moves the allocation that fails through the call. */
static void failed_allocations(bool array)
{
    for (uint64_t period = 20; period < 40; period++) {
        MPI_Datatype types[40];
        int made = 0, error = MPI_SUCCESS, size;
        memory_fail_every(period);
        while (made < 40 && !(error = make_with_many_allocations(MPI_SHORT_INT, array, &types[made])))
            made++;
        memory_fail_every(0);
        CHECK_ERROR(error, MPI_ERR_NO_MEM, "");
        while (made--) {
            MPI_Type_size(types[made], &size);
            CHECK_EQUAL(size, array ? 30 : 31);
            MPI_Type_free(&types[made]);
        }
    }
}

int main(void)
{
    test_start(MPI_THREAD_SINGLE);
    test_return_errors();
    bad_constructors();
    bad_arrays();
    bad_uses();
    failed_allocations(false);
    failed_allocations(true);
    return test_finish();
}
