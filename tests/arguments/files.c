/* Reads and writes of files, in the native representation and in one that needs conversion. */
#include "tests/arguments/calls.h"

static void run(const Call *call, Arguments *arguments)
{
    call_run(call, arguments);
    if (!call_is(call, "*_begin"))
        return;
    char end[64];
    snprintf(end, sizeof end, "%.*send", (int)(strlen(call->stem) - strlen("begin")), call->stem);
    for (const Call *other = calls; other < calls + call_count; other++)
        if (strcmp(other->stem, end) == 0)
            call_run(other, arguments);
}

/* The ranks' blocks follow each other in the file. Only rank 0 uses the shared pointer by itself. */
static void try(const Call *call, MPI_File file, Manner manner, const char *representation)
{
    const bool reads = call_is(call, "file_read*");
    Arguments arguments = {.data = side_make(DATA_AREA, manner, 1, SHORT_BLOCK, false), .fh = file};
    const Side plain = side_make(RESULT_AREA, ORDINARY, 1, arguments.data.length, false);
    arguments.offset = (MPI_Offset)own_rank * plain.length;
    case_describe(call, "%s, in %s", manner_names[manner], representation);
    side_fill(&plain, 0, own_rank, reads ? 0 : 1);
    side_fill(&arguments.data, 0, own_rank, reads ? 1 : 0);
    ACCEPTED(MPI_File_write_at(file, arguments.offset, plain.base, plain.length, MPI_INT, MPI_STATUS_IGNORE));
    ACCEPTED(MPI_File_seek(file, arguments.offset, MPI_SEEK_SET));
    if (call_is(call, "*_shared|*_ordered*"))
        ACCEPTED(MPI_File_seek_shared(file, 0, MPI_SEEK_SET));
    if (own_rank && call_is(call, "*_shared"))
        return;
    run(call, &arguments);
    int elements;
    MPI_Get_count(&arguments.status, MPI_INT, &elements);
    if (elements != plain.length)
        case_fail("the status counts %d integers, not %d", elements, plain.length);
    ACCEPTED(MPI_File_read_at(file, arguments.offset, plain.base, plain.length, MPI_INT, MPI_STATUS_IGNORE));
    side_expect(reads ? &arguments.data : &plain, 0, 1U << own_rank, 0);
}

/* The odd ranks have no part in the file. */
static void try_empty_view(MPI_File file)
{
    const Side data = side_make(DATA_AREA, own_rank % 2 ? NO_ELEMENTS : ORDINARY, 1, SHORT_BLOCK, false);
    MPI_Datatype part;
    MPI_Type_contiguous(data.length, MPI_INT, &part);
    MPI_Type_commit(&part);
    case_describe(NULL, "a filetype of size 0");
    ACCEPTED(MPI_File_set_view(file, 64 * (MPI_Offset)own_rank, MPI_INT, part, "native", MPI_INFO_NULL));
    side_fill(&data, 0, own_rank, 0);
    ACCEPTED(MPI_File_write_all(file, data.base, data.length, MPI_INT, MPI_STATUS_IGNORE));
    side_fill(&data, 0, own_rank, 1);
    ACCEPTED(MPI_File_read_at_all(file, 0, data.base, data.length, MPI_INT, MPI_STATUS_IGNORE));
    side_expect(&data, 0, 1U << own_rank, 0);
    MPI_Type_free(&part);
}

void test_files(void)
{
    char path[] = "/tmp/strand-arguments-XXXXXX";
    MPI_File file;
    MPI_Datatype spaced;
    if (own_rank == 0)
        CHECK_EQUAL(close(mkstemp(path)), 0);
    MPI_Bcast(path, sizeof path, MPI_CHAR, 0, MPI_COMM_WORLD);
    ACCEPTED(
        MPI_File_open(MPI_COMM_WORLD, path, MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file));
    MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &spaced);
    MPI_Type_commit(&spaced);
    for (int converted = 0; converted < 2; converted++) {
        const char *representation = converted ? "external32" : "native";
        ACCEPTED(
            MPI_File_set_view(file, 0, MPI_INT, converted ? spaced : MPI_INT, representation, MPI_INFO_NULL));
        for (const Call *call = calls; call < calls + call_count; call++)
            for (Manner manner = 0; call->part == FILES && manner < MANNERS; manner++)
                if (manner != BOTTOM_DISPLACED && !call_is(call, "*_end"))
                    try(call, file, manner, representation);
    }
    try_empty_view(file);
    MPI_Type_free(&spaced);
    ACCEPTED(MPI_File_close(&file));
}
