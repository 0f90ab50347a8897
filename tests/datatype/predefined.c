/* Predefined types, named and unnamed; external32's bytes; names and attributes; the int and _x forms. */
#include "tests/support/test.h"

#include <complex.h>
#include <stddef.h>
#include <wchar.h>

#define ROW(type, bytes, external)          \
    {                                       \
        type, #type, bytes, bytes, external \
    }
#define PAIR(type, value, external)                               \
    {                                                             \
        type, #type, sizeof(value) + sizeof(int), sizeof(struct { \
            value v;                                              \
            int i;                                                \
        }),                                                       \
            external                                              \
    }

static void named_types(void)
{
    static const struct {
        MPI_Datatype type;
        const char *name;
        int size, extent, external;
    } rows[] = {ROW(MPI_CHAR, 1, 1),
                ROW(MPI_BYTE, 1, 1),
                ROW(MPI_PACKED, 1, 1),
                ROW(MPI_WCHAR, sizeof(wchar_t), 2),
                ROW(MPI_SHORT, sizeof(short), 2),
                ROW(MPI_INT, sizeof(int), 4),
                ROW(MPI_LONG, sizeof(long), 4),
                ROW(MPI_UNSIGNED_LONG, sizeof(long), 4),
                ROW(MPI_LONG_LONG_INT, sizeof(long long), 8),
                ROW(MPI_AINT, sizeof(MPI_Aint), 8),
                ROW(MPI_COUNT, sizeof(MPI_Count), 8),
                ROW(MPI_OFFSET, sizeof(MPI_Offset), 8),
                ROW(MPI_C_BOOL, sizeof(bool), 1),
                ROW(MPI_FLOAT, sizeof(float), 4),
                ROW(MPI_DOUBLE, sizeof(double), 8),
                ROW(MPI_LONG_DOUBLE, sizeof(long double), 16),
                ROW(MPI_C_LONG_DOUBLE_COMPLEX, sizeof(long double complex), 32),
                ROW(MPI_CXX_FLOAT_COMPLEX, sizeof(float complex), 8),
                ROW(MPI_LOGICAL, 4, 4),
                ROW(MPI_C_COMPLEX, sizeof(float complex), 8),
                ROW(MPI_INTEGER16, 16, 16),
                ROW(MPI_REAL2, 2, 2),
                ROW(MPI_COMPLEX32, 32, 32),
                ROW(MPI_2DOUBLE_PRECISION, 16, 16),
                PAIR(MPI_FLOAT_INT, float, 8),
                PAIR(MPI_DOUBLE_INT, double, 12),
                PAIR(MPI_LONG_INT, long, 8),
                PAIR(MPI_2INT, int, 8),
                PAIR(MPI_SHORT_INT, short, 6),
                PAIR(MPI_LONG_DOUBLE_INT, long double, 20)};
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
        char name[MPI_MAX_OBJECT_NAME];
        int size, length, unused, combiner;
        MPI_Aint lb, extent, external;
        MPI_Type_size(rows[i].type, &size);
        MPI_Type_get_extent(rows[i].type, &lb, &extent);
        MPI_Pack_external_size("external32", 1, rows[i].type, &external);
        CHECK(size == rows[i].size && lb == 0 && extent == rows[i].extent && external == rows[i].external);
        MPI_Type_get_name(rows[i].type, name, &length);
        CHECK(strcmp(name, rows[i].name) == 0 && length == (int)strlen(name));
        MPI_Type_get_envelope(rows[i].type, &unused, &unused, &unused, &combiner);
        CHECK_EQUAL(combiner, MPI_COMBINER_NAMED);
    }
}

static void check_unnamed(MPI_Datatype type, int combiner, int size)
{
    int got, unused;
    MPI_Type_size(type, &got);
    CHECK_EQUAL(got, size);
    MPI_Type_get_envelope(type, &unused, &unused, &unused, &got);
    CHECK_EQUAL(got, combiner);
    CHECK_ERROR(MPI_Type_free(&type), MPI_ERR_TYPE, "cannot be freed");
}

static void unnamed_types(void)
{
    MPI_Datatype type, again;
    int arguments[2];
    MPI_Type_create_f90_integer(5, &type);
    check_unnamed(type, MPI_COMBINER_F90_INTEGER, 4);
    MPI_Type_create_f90_complex(MPI_UNDEFINED, 100, &type);
    check_unnamed(type, MPI_COMBINER_F90_COMPLEX, 16);
    MPI_Type_create_f90_real(6, MPI_UNDEFINED, &type);
    check_unnamed(type, MPI_COMBINER_F90_REAL, 4);
    MPI_Type_get_contents(type, 2, 0, 0, arguments, NULL, NULL);
    CHECK(arguments[0] == 6 && arguments[1] == MPI_UNDEFINED);
    MPI_Type_create_f90_real(6, MPI_UNDEFINED, &again);
    CHECK(again == type);
    static MPI_Datatype ranges[4000];
    for (int r = 0; r < 4000; r++)
        MPI_Type_create_f90_real(6, r, &ranges[r]);
    for (int r = 1; r < 4000; r++) {
        MPI_Type_create_f90_real(6, r, &again);
        MPI_Type_create_f90_complex(6, r, &type);
        CHECK(again == ranges[r] && again != ranges[r - 1] && again != type);
    }
    CHECK_ERROR(MPI_Type_create_f90_real(40, 1, &type), MPI_ERR_ARG, "p is 40");
    CHECK_ERROR(MPI_Type_create_f90_integer(39, &type), MPI_ERR_ARG, "r is 39");

    MPI_Type_match_size(MPI_TYPECLASS_REAL, 8, &type);
    CHECK(type == MPI_REAL8);
    CHECK_ERROR(MPI_Type_match_size(MPI_TYPECLASS_INTEGER, 3, &type), MPI_ERR_ARG, "size is 3");

    MPI_Type_get_value_index(MPI_DOUBLE, MPI_INT, &type);
    CHECK(type == MPI_DOUBLE_INT);
    MPI_Type_get_value_index(MPI_DOUBLE, MPI_FLOAT, &type);
    CHECK(type == MPI_DATATYPE_NULL);
}

/* `compared` leaves out the padding of a long double. */
static void check_external(MPI_Datatype type, const void *value, size_t compared, const char *bytes, int size)
{
    char external[32], back[32];
    MPI_Aint position = 0;
    MPI_Pack_external("external32", value, 1, type, external, sizeof external, &position);
    CHECK(position == size && memcmp(external, bytes, (size_t)size) == 0);
    position = 0;
    memset(back, 0x55, sizeof back);
    MPI_Unpack_external("external32", external, size, &position, back, 1, type);
    CHECK(position == size && memcmp(back, value, compared) == 0);
}

static void external_bytes(void)
{
    check_external(MPI_SHORT, &(short){0x102}, 2, "\1\2", 2);
    check_external(MPI_LONG, &(long){-2}, 8, "\xff\xff\xff\xfe", 4);
    check_external(MPI_UNSIGNED_LONG, &(unsigned long){0xfffffffe}, 8, "\xff\xff\xff\xfe", 4);
    check_external(MPI_WCHAR, &(wchar_t){0xabcd}, 4, "\xab\xcd", 2);
    check_external(MPI_DOUBLE, &(double){-1.5}, 8, "\xbf\xf8\0\0\0\0\0\0", 8);
    check_external(MPI_C_FLOAT_COMPLEX, (float[]){1, 2}, 8, "\x3f\x80\0\0\x40\0\0\0", 8);
    check_external(MPI_LONG_DOUBLE, &(long double){1.5L + 0x1p-56L}, 10,
                   "\x3f\xff\x80\0\0\0\0\0\1\0\0\0\0\0\0\0", 16);
}

static void narrow_forms(void)
{
    const int values[] = {1, 2, 3, 4, 5};
    int back[3] = {0}, size, position = 0, count;
    char packed[12];
    MPI_Datatype type;
    MPI_Type_vector(3, 1, 2, MPI_INT, &type);
    MPI_Type_commit(&type);
    MPI_Pack_size(1, type, MPI_COMM_SELF, &size);
    MPI_Pack(values, 1, type, packed, size, &position, MPI_COMM_SELF);
    CHECK(size == 12 && position == 12);
    position = 0;
    MPI_Unpack(packed, size, &position, back, 3, MPI_INT, MPI_COMM_SELF);
    CHECK(position == 12 && back[0] == 1 && back[1] == 3 && back[2] == 5);

    MPI_Status status;
    MPI_Status_set_elements(&status, type, 4);
    MPI_Get_elements(&status, type, &count);
    CHECK_EQUAL(count, 4);
    MPI_Get_count(&status, type, &count);
    CHECK_EQUAL(count, MPI_UNDEFINED);
    MPI_Type_free(&type);
}

/* A type of 2^50 blocks is as small as one of two. */
static void wide_forms(void)
{
    const MPI_Count many = (MPI_Count)1 << 50;
    MPI_Datatype type;
    MPI_Count size, lb, extent;
    MPI_Aint true_lb, true_extent;
    int narrow;
    MPI_Type_vector_c(many, 1, -2, MPI_INT, &type);
    CHECK_EQUAL(MPI_Type_commit(&type), MPI_SUCCESS);
    MPI_Type_size(type, &narrow);
    MPI_Type_size_x(type, &size);
    CHECK(narrow == MPI_UNDEFINED && size == 4 * many);
    MPI_Type_get_extent_x(type, &lb, &extent);
    CHECK(lb == 8 - 8 * many && extent == 8 * many - 4);
    MPI_Type_get_true_extent(type, &true_lb, &true_extent);
    CHECK(true_lb == lb && true_extent == extent);
    MPI_Type_get_true_extent_x(type, &lb, &extent);
    CHECK(true_lb == lb && true_extent == extent);

    MPI_Status status;
    MPI_Status_set_elements_x(&status, type, 3 * many + 1);
    MPI_Get_elements_x(&status, type, &size);
    MPI_Get_elements(&status, type, &narrow);
    CHECK(size == 3 * many + 1 && narrow == MPI_UNDEFINED);
    MPI_Type_free(&type);
}

static int count_deletion(MPI_Datatype type, int keyval, void *value, void *deletions)
{
    (void)type, (void)keyval, (void)value;
    ++*(int *)deletions;
    return MPI_SUCCESS;
}

static void labels(void)
{
    MPI_Datatype type, copy;
    char name[MPI_MAX_OBJECT_NAME];
    int keyval, length, found, deletions = 0;
    void *value;
    MPI_Type_contiguous(2, MPI_INT, &type);
    MPI_Type_set_name(type, "two ints");
    MPI_Type_get_name(type, name, &length);
    CHECK(strcmp(name, "two ints") == 0);
    MPI_Type_create_keyval(MPI_TYPE_DUP_FN, count_deletion, &keyval, &deletions);
    MPI_Type_set_attr(type, keyval, name);
    MPI_Type_dup(type, &copy);
    MPI_Type_get_name(copy, name, &length);
    CHECK_EQUAL(length, 0);
    MPI_Type_get_attr(copy, keyval, &value, &found);
    CHECK(found && value == name);
    MPI_Type_delete_attr(copy, keyval);
    MPI_Type_get_attr(copy, keyval, &value, &found);
    CHECK(!found && deletions == 1);
    MPI_Type_free_keyval(&keyval);
    MPI_Type_free(&type);
    CHECK(deletions == 2 && type == MPI_DATATYPE_NULL && keyval == MPI_KEYVAL_INVALID);
    MPI_Type_free(&copy);
}

int main(void)
{
    test_start(MPI_THREAD_SINGLE);
    test_return_errors();
    named_types();
    unnamed_types();
    external_bytes();
    narrow_forms();
    wide_forms();
    labels();
    return test_finish();
}
