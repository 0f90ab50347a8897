/* Every kind of access takes MPI_BOTTOM and an empty NULL buffer, in every representation, and outlives the
 * handle of its datatype. */
#include "tests/io/files.h"

enum { COUNT = 40, KINDS = 7 };

static MPI_File file;
static MPI_Datatype doomed = MPI_DATATYPE_NULL;

/* Each of the file's elements is an int, as in memory. */
static int extent_of_int(MPI_Datatype type, MPI_Aint *extent, void *state)
{
    (void)type, (void)state;
    *extent = sizeof(int);
    return doomed == MPI_DATATYPE_NULL ? MPI_SUCCESS : MPI_Type_free(&doomed);
}

static void begin_access(int kind, bool writing, void *buffer, int count, MPI_Datatype type,
                         MPI_Request *request, MPI_Status *status)
{
    switch (kind) {
    case 0:
        OK(writing ? MPI_File_write_at(file, 0, buffer, count, type, status)
                   : MPI_File_read_at(file, 0, buffer, count, type, status));
        break;
    case 1:
        OK(writing ? MPI_File_iwrite(file, buffer, count, type, request)
                   : MPI_File_iread(file, buffer, count, type, request));
        break;
    case 2:
        OK(writing ? MPI_File_write_all(file, buffer, count, type, status)
                   : MPI_File_read_all(file, buffer, count, type, status));
        break;
    case 3:
        OK(writing ? MPI_File_iwrite_at_all(file, 0, buffer, count, type, request)
                   : MPI_File_iread_at_all(file, 0, buffer, count, type, request));
        break;
    case 4:
        OK(writing ? MPI_File_write_all_begin(file, buffer, count, type)
                   : MPI_File_read_all_begin(file, buffer, count, type));
        OK(writing ? MPI_File_write_all_end(file, buffer, status)
                   : MPI_File_read_all_end(file, buffer, status));
        break;
    case 5:
        OK(writing ? MPI_File_write_ordered(file, buffer, count, type, status)
                   : MPI_File_read_ordered(file, buffer, count, type, status));
        break;
    default: /* only the last rank has data */
        OK(writing ? MPI_File_write_shared(file, buffer, count, type, status)
                   : MPI_File_read_shared(file, buffer, count, type, status));
    }
}

/* Moves every `stride`th of the values, by their addresses. Rank 0 moves nothing; MPI_BOTTOM is NULL. */
static void move_by_address(int kind, bool writing, int *values, int stride, const char *datarep)
{
    const bool has_data = kind == KINDS - 1 ? world_rank == world_size - 1 : world_rank > 0;
    MPI_Aint addresses[COUNT];
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Status status;
    if (kind < 5)
        set_cyclic_view(file, MPI_INT, datarep);
    else
        OK(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, datarep, MPI_INFO_NULL));
    for (int i = 0; i < COUNT; i++)
        MPI_Get_address(&values[i * stride], &addresses[i]);
    MPI_Type_create_hindexed_block(COUNT, 1, addresses, MPI_INT, &doomed);
    MPI_Type_commit(&doomed);
    begin_access(kind, writing, MPI_BOTTOM, has_data, doomed, &request, &status);
    if (doomed != MPI_DATATYPE_NULL)
        MPI_Type_free(&doomed);
    if (request != MPI_REQUEST_NULL)
        OK(MPI_Wait(&request, &status));
    CHECK_EQUAL(count_of(&status, MPI_INT), has_data ? COUNT : 0);
    for (int i = 0; i < COUNT * stride && !writing; i++)
        CHECK_EQUAL(values[i], has_data && i % stride == 0 ? (1 + i / stride) * world_rank : 0);
}

int main(void)
{
    static const char *const datareps[] = {"native", "external32", "frees the datatype"};
    files_start(MPI_THREAD_SINGLE);
    OK(MPI_Register_datarep(datareps[2], NULL, NULL, extent_of_int, NULL));
    file = open_world("buffers", SCRATCH);
    for (size_t representation = 0; representation < sizeof datareps / sizeof *datareps; representation++)
        for (int kind = 0; kind < KINDS; kind++)
            for (int stride = 1; stride <= 2; stride++) {
                int values[2 * COUNT] = {0}, back[2 * COUNT] = {0};
                for (int i = 0; i < COUNT; i++)
                    values[i * stride] = (1 + i) * world_rank;
                OK(MPI_File_set_size(file, 0));
                move_by_address(kind, true, values, stride, datareps[representation]);
                move_by_address(kind, false, back, stride, datareps[representation]);
            }
    OK(MPI_File_close(&file));
    return files_finish();
}
