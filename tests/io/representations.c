/* external32 and the user's data representations. */
#include "tests/io/files.h"

#include <stddef.h>

enum { COUNT = 300, RANKS_MAX = 4, DIGITS = 6 };

static MPI_Status status;

static void external32_is_big_endian_and_scales_the_view(void)
{
    long values[COUNT], back[COUNT + 1] = {0};
    unsigned char raw[RANKS_MAX * COUNT * 4 + 1];
    MPI_Aint extent;
    MPI_File file = open_world("external", SCRATCH);
    set_cyclic_view(file, MPI_LONG, "external32");
    OK(MPI_File_get_type_extent(file, MPI_LONG, &extent));
    CHECK_EQUAL(extent, 4);
    for (int i = 0; i < COUNT; i++)
        values[i] = -(i * world_size + world_rank);
    OK(MPI_File_write(file, values, COUNT / 2, MPI_LONG, &status));
    OK(MPI_File_write_all(file, values + COUNT / 2, COUNT / 2, MPI_LONG, &status));
    CHECK_EQUAL(count_of(&status, MPI_LONG), COUNT / 2);
    CHECK_EQUAL(position_of(file), COUNT);
    CHECK_EQUAL(read_raw("external", raw, sizeof raw), world_size * COUNT * 4);
    for (int i = 0; i < world_size * COUNT; i++)
        for (int byte = 0; byte < 4; byte++)
            CHECK_EQUAL(raw[4 * i + byte], (uint32_t)-i >> (24 - 8 * byte) & 255);
    for (int all = 0; all < 2; all++) {
        memset(back, 1, sizeof back);
        OK((all ? MPI_File_read_at_all : MPI_File_read_at)(file, 0, back, COUNT + 1, MPI_LONG, &status));
        CHECK_EQUAL(count_of(&status, MPI_LONG), COUNT);
        CHECK(memcmp(back, values, sizeof values) == 0);
    }
    OK(MPI_File_close(&file));
}

static void a_record_that_is_cut_short_gives_its_whole_elements(void)
{
    typedef struct {
        short small;
        double real;
        long whole;
    } Record;
    const Record records[2] = {{1, 2.5, -3}, {4, 5.5, 6}};
    Record back[2] = {{0}, {0}};
    MPI_Datatype type;
    MPI_Type_create_struct(3, (int[]){1, 1, 1},
                           (MPI_Aint[]){0, offsetof(Record, real), offsetof(Record, whole)},
                           (MPI_Datatype[]){MPI_SHORT, MPI_DOUBLE, MPI_LONG}, &type);
    MPI_Type_commit(&type);
    MPI_File file = open_world("records", SCRATCH);
    OK(MPI_File_set_view(file, 0, MPI_BYTE, MPI_BYTE, "external32", MPI_INFO_NULL));
    OK(MPI_File_write_all(file, records, 2, type, &status));
    CHECK_EQUAL(size_of(file), 2 * (2 + 8 + 4));
    OK(MPI_File_set_size(file, 2 * (2 + 8 + 4) - 1));
    OK(MPI_File_read_at(file, 0, back, 2, type, &status));
    int elements;
    MPI_Get_elements(&status, type, &elements);
    CHECK_EQUAL(elements, 5);
    CHECK(back[0].small == 1 && back[0].real == 2.5 && back[0].whole == -3);
    CHECK(back[1].small == 4 && back[1].real == 5.5 && back[1].whole == 0);
    MPI_Type_free(&type);
    OK(MPI_File_close(&file));
}

/* A representation of ints as decimal digits. Negative ones do not convert. */
static int decimal_extent(MPI_Datatype type, MPI_Aint *extent, void *state)
{
    *extent = *(int *)state;
    return type == MPI_INT ? MPI_SUCCESS : MPI_ERR_TYPE;
}

static int decimal_write_c(void *user, MPI_Datatype type, MPI_Count count, void *stored, MPI_Offset position,
                           void *state)
{
    CHECK(type == MPI_INT && *(int *)state == DIGITS);
    for (MPI_Count i = 0; i < count; i++) {
        int value = ((int *)user)[position + i];
        if (value < 0)
            return MPI_ERR_OTHER;
        for (int digit = DIGITS - 1; digit >= 0; digit--, value /= 10)
            ((char *)stored)[i * DIGITS + digit] = (char)('0' + value % 10);
    }
    return MPI_SUCCESS;
}

static int decimal_read_c(void *user, MPI_Datatype type, MPI_Count count, void *stored, MPI_Offset position,
                          void *state)
{
    CHECK(type == MPI_INT && *(int *)state == DIGITS);
    for (MPI_Count i = 0; i < count; i++) {
        char text[DIGITS + 1] = "";
        memcpy(text, (char *)stored + i * DIGITS, DIGITS);
        ((int *)user)[position + i] = (int)strtol(text, NULL, 10);
    }
    return MPI_SUCCESS;
}

static int decimal_write(void *user, MPI_Datatype type, int count, void *stored, MPI_Offset position,
                         void *state)
{
    return decimal_write_c(user, type, count, stored, position, state);
}

static int decimal_read(void *user, MPI_Datatype type, int count, void *stored, MPI_Offset position,
                        void *state)
{
    return decimal_read_c(user, type, count, stored, position, state);
}

static void the_users_functions_convert(const char *name)
{
    int values[COUNT], back[COUNT];
    char raw[RANKS_MAX * COUNT * DIGITS];
    MPI_Count extent;
    MPI_File file = open_world("decimal", SCRATCH);
    set_cyclic_view(file, MPI_INT, name);
    OK(MPI_File_get_type_extent_c(file, MPI_INT, &extent));
    CHECK_EQUAL(extent, DIGITS);
    for (int i = 0; i < COUNT; i++)
        values[i] = i * world_size + world_rank;
    OK(MPI_File_write_all(file, values, COUNT / 2, MPI_INT, &status));
    OK(MPI_File_write(file, values + COUNT / 2, COUNT / 2, MPI_INT, &status));
    CHECK_EQUAL(read_raw("decimal", raw, sizeof raw), world_size * COUNT * DIGITS);
    CHECK(memcmp(raw, "000000000001000002000003", 4 * DIGITS) == 0);
    OK(MPI_File_read_at(file, 0, back, COUNT / 3, MPI_INT, &status));
    OK(MPI_File_read_at_all(file, COUNT / 3, back + COUNT / 3, COUNT - COUNT / 3, MPI_INT, &status));
    CHECK_EQUAL(count_of(&status, MPI_INT), COUNT - COUNT / 3);
    CHECK(memcmp(back, values, sizeof back) == 0);

    values[1] = world_rank == 0 ? -1 : 0;
    CHECK_ERROR(MPI_File_write_at_all(file, 0, values, 9, MPI_INT, &status),
                world_rank == 0 ? MPI_ERR_CONVERSION : MPI_SUCCESS, "");
    OK(MPI_File_read_at(file, 1, back, 1, MPI_INT, &status));
    CHECK_EQUAL(back[0], world_rank == 0 ? world_size : 0);
    CHECK_ERROR(MPI_File_write(file, values, 3, MPI_FLOAT, &status), MPI_ERR_CONVERSION, "MPI_FLOAT");
    OK(MPI_File_close(&file));
}

static void null_functions_copy(void)
{
    static int size = sizeof(int);
    int back[RANKS_MAX];
    OK(MPI_Register_datarep("plain", MPI_CONVERSION_FN_NULL, MPI_CONVERSION_FN_NULL, decimal_extent, &size));
    MPI_File file = open_world("plain", SCRATCH);
    OK(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "plain", MPI_INFO_NULL));
    OK(MPI_File_write_ordered(file, &world_rank, 1, MPI_INT, &status));
    read_raw("plain", back, sizeof back);
    CHECK_EQUAL(back[world_rank], world_rank);
    OK(MPI_File_read_at(file, 1, back, 1, MPI_INT, &status));
    CHECK_EQUAL(back[0], 1);
    OK(MPI_File_close(&file));
}

/* Some names are the starts of others. */
static void many_representations_are_told_apart(void)
{
    enum { NAMES = 300 };
    static int sizes[NAMES];
    char name[16];
    for (int i = 0; i < NAMES; i++) {
        sizes[i] = 1 + i;
        snprintf(name, sizeof name, "%d", i);
        OK(MPI_Register_datarep(name, NULL, NULL, decimal_extent, &sizes[i]));
    }
    MPI_File file;
    OK(MPI_File_open(MPI_COMM_SELF, "/dev/null", MPI_MODE_RDONLY, MPI_INFO_NULL, &file));
    for (int i = 0; i < NAMES; i++) {
        MPI_Aint extent;
        snprintf(name, sizeof name, "%d", i);
        OK(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, name, MPI_INFO_NULL));
        OK(MPI_File_get_type_extent(file, MPI_INT, &extent));
        CHECK_EQUAL(extent, 1 + i);
    }
    OK(MPI_File_close(&file));
}

int main(void)
{
    static int digits = DIGITS;
    files_start(MPI_THREAD_SINGLE);
    CHECK(world_size <= RANKS_MAX);
    external32_is_big_endian_and_scales_the_view();
    a_record_that_is_cut_short_gives_its_whole_elements();
    OK(MPI_Register_datarep("decimal", decimal_read, decimal_write, decimal_extent, &digits));
    OK(MPI_Register_datarep_c("large decimal", decimal_read_c, decimal_write_c, decimal_extent, &digits));
    CHECK_ERROR(MPI_Register_datarep("decimal", NULL, NULL, decimal_extent, NULL), MPI_ERR_DUP_DATAREP,
                "'decimal'");
    CHECK_ERROR(MPI_Register_datarep("native", NULL, NULL, decimal_extent, NULL), MPI_ERR_DUP_DATAREP,
                "'native'");
    CHECK_ERROR(MPI_Register_datarep("other", NULL, NULL, NULL, NULL), MPI_ERR_ARG, "extent");
    the_users_functions_convert("decimal");
    the_users_functions_convert("large decimal");
    null_functions_copy();
    many_representations_are_told_apart();
    return files_finish();
}
