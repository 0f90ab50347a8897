/* Every form of read and write moves the right data, reports its count, and moves only its own pointer. */
#include "tests/io/files.h"

enum { COUNT = 50, FORMS = 6, RANKS_MAX = 8 };

static MPI_File file;
static int data[COUNT];
static MPI_Request request;
static MPI_Status status;

/* Each makes the call of its family that has the number `form`. An access at an offset is at form * COUNT. */
typedef int Family(int form);

static int waited(int error)
{
    return error ? error : MPI_Wait(&request, &status);
}

static int write_at(int form)
{
    switch (form) {
    case 0:
        return MPI_File_write_at(file, form * COUNT, data, COUNT, MPI_INT, &status);
    case 1:
        return MPI_File_write_at_c(file, form * COUNT, data, COUNT, MPI_INT, &status);
    case 2:
        return waited(MPI_File_iwrite_at(file, form * COUNT, data, COUNT, MPI_INT, &request));
    default:
        return waited(MPI_File_iwrite_at_c(file, form * COUNT, data, COUNT, MPI_INT, &request));
    }
}

static int read_at(int form)
{
    switch (form) {
    case 0:
        return MPI_File_read_at(file, form * COUNT, data, COUNT, MPI_INT, &status);
    case 1:
        return MPI_File_read_at_c(file, form * COUNT, data, COUNT, MPI_INT, &status);
    case 2:
        return waited(MPI_File_iread_at(file, form * COUNT, data, COUNT, MPI_INT, &request));
    default:
        return waited(MPI_File_iread_at_c(file, form * COUNT, data, COUNT, MPI_INT, &request));
    }
}

static int write_at_all(int form)
{
    switch (form) {
    case 0:
        return MPI_File_write_at_all(file, form * COUNT, data, COUNT, MPI_INT, &status);
    case 1:
        return MPI_File_write_at_all_c(file, form * COUNT, data, COUNT, MPI_INT, &status);
    case 2:
        return waited(MPI_File_iwrite_at_all(file, form * COUNT, data, COUNT, MPI_INT, &request));
    case 3:
        return waited(MPI_File_iwrite_at_all_c(file, form * COUNT, data, COUNT, MPI_INT, &request));
    case 4:
        OK(MPI_File_write_at_all_begin(file, form * COUNT, data, COUNT, MPI_INT));
        break;
    default:
        OK(MPI_File_write_at_all_begin_c(file, form * COUNT, data, COUNT, MPI_INT));
        break;
    }
    return MPI_File_write_at_all_end(file, data, &status);
}

static int read_at_all(int form)
{
    switch (form) {
    case 0:
        return MPI_File_read_at_all(file, form * COUNT, data, COUNT, MPI_INT, &status);
    case 1:
        return MPI_File_read_at_all_c(file, form * COUNT, data, COUNT, MPI_INT, &status);
    case 2:
        return waited(MPI_File_iread_at_all(file, form * COUNT, data, COUNT, MPI_INT, &request));
    case 3:
        return waited(MPI_File_iread_at_all_c(file, form * COUNT, data, COUNT, MPI_INT, &request));
    case 4:
        OK(MPI_File_read_at_all_begin(file, form * COUNT, data, COUNT, MPI_INT));
        break;
    default:
        OK(MPI_File_read_at_all_begin_c(file, form * COUNT, data, COUNT, MPI_INT));
        break;
    }
    return MPI_File_read_at_all_end(file, data, &status);
}

static int write_own(int form)
{
    switch (form) {
    case 0:
        return MPI_File_write(file, data, COUNT, MPI_INT, &status);
    case 1:
        return MPI_File_write_c(file, data, COUNT, MPI_INT, &status);
    case 2:
        return waited(MPI_File_iwrite(file, data, COUNT, MPI_INT, &request));
    default:
        return waited(MPI_File_iwrite_c(file, data, COUNT, MPI_INT, &request));
    }
}

static int read_own(int form)
{
    switch (form) {
    case 0:
        return MPI_File_read(file, data, COUNT, MPI_INT, &status);
    case 1:
        return MPI_File_read_c(file, data, COUNT, MPI_INT, &status);
    case 2:
        return waited(MPI_File_iread(file, data, COUNT, MPI_INT, &request));
    default:
        return waited(MPI_File_iread_c(file, data, COUNT, MPI_INT, &request));
    }
}

static int write_all(int form)
{
    switch (form) {
    case 0:
        return MPI_File_write_all(file, data, COUNT, MPI_INT, &status);
    case 1:
        return MPI_File_write_all_c(file, data, COUNT, MPI_INT, &status);
    case 2:
        return waited(MPI_File_iwrite_all(file, data, COUNT, MPI_INT, &request));
    case 3:
        return waited(MPI_File_iwrite_all_c(file, data, COUNT, MPI_INT, &request));
    case 4:
        OK(MPI_File_write_all_begin(file, data, COUNT, MPI_INT));
        break;
    default:
        OK(MPI_File_write_all_begin_c(file, data, COUNT, MPI_INT));
        break;
    }
    return MPI_File_write_all_end(file, data, &status);
}

static int read_all(int form)
{
    switch (form) {
    case 0:
        return MPI_File_read_all(file, data, COUNT, MPI_INT, &status);
    case 1:
        return MPI_File_read_all_c(file, data, COUNT, MPI_INT, &status);
    case 2:
        return waited(MPI_File_iread_all(file, data, COUNT, MPI_INT, &request));
    case 3:
        return waited(MPI_File_iread_all_c(file, data, COUNT, MPI_INT, &request));
    case 4:
        OK(MPI_File_read_all_begin(file, data, COUNT, MPI_INT));
        break;
    default:
        OK(MPI_File_read_all_begin_c(file, data, COUNT, MPI_INT));
        break;
    }
    return MPI_File_read_all_end(file, data, &status);
}

static int write_shared(int form)
{
    switch (form) {
    case 0:
        return MPI_File_write_shared(file, data, COUNT, MPI_INT, &status);
    case 1:
        return MPI_File_write_shared_c(file, data, COUNT, MPI_INT, &status);
    case 2:
        return waited(MPI_File_iwrite_shared(file, data, COUNT, MPI_INT, &request));
    default:
        return waited(MPI_File_iwrite_shared_c(file, data, COUNT, MPI_INT, &request));
    }
}

static int read_shared(int form)
{
    switch (form) {
    case 0:
        return MPI_File_read_shared(file, data, COUNT, MPI_INT, &status);
    case 1:
        return MPI_File_read_shared_c(file, data, COUNT, MPI_INT, &status);
    case 2:
        return waited(MPI_File_iread_shared(file, data, COUNT, MPI_INT, &request));
    default:
        return waited(MPI_File_iread_shared_c(file, data, COUNT, MPI_INT, &request));
    }
}

static int write_ordered(int form)
{
    switch (form) {
    case 0:
        return MPI_File_write_ordered(file, data, COUNT, MPI_INT, &status);
    case 1:
        return MPI_File_write_ordered_c(file, data, COUNT, MPI_INT, &status);
    case 2:
        OK(MPI_File_write_ordered_begin(file, data, COUNT, MPI_INT));
        break;
    default:
        OK(MPI_File_write_ordered_begin_c(file, data, COUNT, MPI_INT));
        break;
    }
    return MPI_File_write_ordered_end(file, data, &status);
}

static int read_ordered(int form)
{
    switch (form) {
    case 0:
        return MPI_File_read_ordered(file, data, COUNT, MPI_INT, &status);
    case 1:
        return MPI_File_read_ordered_c(file, data, COUNT, MPI_INT, &status);
    case 2:
        OK(MPI_File_read_ordered_begin(file, data, COUNT, MPI_INT));
        break;
    default:
        OK(MPI_File_read_ordered_begin_c(file, data, COUNT, MPI_INT));
        break;
    }
    return MPI_File_read_ordered_end(file, data, &status);
}

static void write_block(Family *family, int form, int first, int stride)
{
    for (int i = 0; i < COUNT; i++)
        data[i] = first + i * stride;
    memset(&status, 0, sizeof status);
    OK(family(form));
    CHECK_EQUAL(count_of(&status, MPI_INT), COUNT);
}

static void read_block(Family *family, int form, int first, int stride)
{
    memset(data, -1, sizeof data);
    memset(&status, 0, sizeof status);
    OK(family(form));
    CHECK_EQUAL(count_of(&status, MPI_INT), COUNT);
    for (int i = 0; i < COUNT; i++)
        CHECK_EQUAL(data[i], first + i * stride);
}

static void check_file_counts_up(int forms)
{
    int all[RANKS_MAX * FORMS * COUNT];
    CHECK_EQUAL(read_raw("forms", all, sizeof all), world_size * forms * sizeof data);
    for (int i = 0; i < world_size * forms * COUNT; i++)
        CHECK_EQUAL(all[i], i);
}

static void interleaved_views(Family *writer, Family *reader, int forms, bool moves_pointer)
{
    OK(MPI_File_set_size(file, 0));
    set_cyclic_view(file, MPI_INT, "native");
    for (int form = 0; form < forms; form++)
        write_block(writer, form, form * COUNT * world_size + world_rank, world_size);
    CHECK_EQUAL(position_of(file), moves_pointer ? forms * COUNT : 0);
    check_file_counts_up(forms);
    OK(MPI_File_seek(file, 0, MPI_SEEK_SET));
    for (int form = 0; form < forms; form++)
        read_block(reader, form, form * COUNT * world_size + world_rank, world_size);
    CHECK_EQUAL(position_of(file), moves_pointer ? forms * COUNT : 0);
    CHECK_EQUAL(shared_position_of(file), 0);
}

/* Puts the ranks' independent calls in rank order. */
static void pass_turns(int turns)
{
    while (turns-- > 0)
        MPI_Barrier(MPI_COMM_WORLD);
}

static void shared_pointer(Family *writer, Family *reader, bool ordered)
{
    enum { SHARED_FORMS = 4 };
    OK(MPI_File_set_size(file, 0));
    OK(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL));
    for (int pass = 0; pass < 2; pass++) {
        for (int form = 0; form < SHARED_FORMS; form++) {
            pass_turns(ordered ? 0 : world_rank);
            (pass ? read_block : write_block)(pass ? reader : writer, form,
                                              (form * world_size + world_rank) * COUNT, 1);
            pass_turns(ordered ? 0 : world_size - world_rank);
        }
        CHECK_EQUAL(shared_position_of(file), world_size * SHARED_FORMS * COUNT);
        check_file_counts_up(SHARED_FORMS);
        OK(MPI_File_seek_shared(file, 0, MPI_SEEK_SET));
    }
    CHECK_EQUAL(position_of(file), 0);
}

/* Rank 0 sends only after its starts have returned, and rank 1 starts only after it has received. */
static void nonblocking_collectives_do_not_wait_and_may_overlap(void)
{
    MPI_Request requests[FORMS];
    int blocks[FORMS][COUNT];
    OK(MPI_File_set_size(file, 0));
    set_cyclic_view(file, MPI_INT, "native");
    if (world_rank == 1)
        MPI_Recv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (int block = 0; block < FORMS; block++) {
        MPI_Datatype type;
        for (int i = 0; i < COUNT; i++)
            blocks[block][i] = (block * COUNT + i) * world_size + world_rank;
        MPI_Type_contiguous(COUNT, MPI_INT, &type);
        MPI_Type_commit(&type);
        OK(MPI_File_iwrite_all(file, blocks[block], 1, type, &requests[block]));
        MPI_Type_free(&type);
    }
    if (world_rank == 0)
        MPI_Send(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD);
    for (int block = FORMS - 1; block >= 0; block--)
        OK(MPI_Wait(&requests[block], MPI_STATUS_IGNORE));
    check_file_counts_up(FORMS);
}

int main(void)
{
    files_start(MPI_THREAD_SINGLE);
    CHECK(world_size <= RANKS_MAX);
    file = open_world("forms", SCRATCH);
    interleaved_views(write_at, read_at, 4, false);
    interleaved_views(write_at_all, read_at_all, 6, false);
    interleaved_views(write_own, read_own, 4, true);
    interleaved_views(write_all, read_all, 6, true);
    shared_pointer(write_shared, read_shared, false);
    shared_pointer(write_ordered, read_ordered, true);
    nonblocking_collectives_do_not_wait_and_may_overlap();
    OK(MPI_File_close(&file));
    return files_finish();
}
