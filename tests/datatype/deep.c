/* A type that nests 10,000 deep works in every chapter, from a thread with a small stack. */
#include "tests/datatype/chain.h"

enum { DEPTH = 10000 };

static Chain chain;
static int *numbered, *blank;

static void check_all(int factor)
{
    chain_check(&chain, blank, 1, 0, chain.count, factor);
}

static void contents(void)
{
    MPI_Datatype type, old;
    MPI_Aint bounds[2];
    MPI_Type_dup(chain.type, &type);
    MPI_Type_get_contents(type, 0, 0, 1, NULL, NULL, &old);
    MPI_Type_free(&type);
    MPI_Type_get_contents(old, 0, 2, 1, NULL, bounds, &type);
    CHECK_EQUAL(bounds[1], 4 * chain.span);
    MPI_Type_free(&old);
    MPI_Type_free(&type);
}

static void packing(void)
{
    const int size = 4 * chain.count;
    unsigned *packed = test_alloc((size_t)size);
    MPI_Pack(numbered, 1, chain.type, packed, size, &(int){0}, MPI_COMM_SELF);
    MPI_Unpack(packed, size, &(int){0}, blank, 1, chain.type, MPI_COMM_SELF);
    check_all(1);
    MPI_Pack_external("external32", numbered, 1, chain.type, packed, size, &(MPI_Aint){0});
    for (int i = 0; i < chain.count; i++)
        CHECK_EQUAL(__builtin_bswap32(packed[i]), chain.places[i]);
    MPI_Unpack_external("external32", packed, size, &(MPI_Aint){0}, blank, 1, chain.type);
    check_all(1);
    free(packed);
}

static void messages(void)
{
    const int other = 1 - world_rank, part = chain.count - 7;
    MPI_Status status;
    int elements;
    MPI_Sendrecv(numbered, 1, chain.type, other, 0, blank, 1, chain.type, other, 0, MPI_COMM_WORLD, &status);
    check_all(1);
    MPI_Sendrecv(chain.places, part, MPI_INT, other, 0, blank, 1, chain.type, other, 0, MPI_COMM_WORLD,
                 &status);
    MPI_Get_elements(&status, chain.type, &elements);
    CHECK_EQUAL(elements, part);
    chain_check(&chain, blank, 1, 0, part, 1);
}

static void collectives(void)
{
    MPI_Allgather(numbered, 1, chain.type, blank, 1, chain.type, MPI_COMM_SELF);
    check_all(1);
    MPI_Bcast(world_rank ? blank : numbered, 1, chain.type, 0, MPI_COMM_WORLD);
    check_all(world_rank);
    MPI_Reduce_local(numbered, blank, 1, chain.type, MPI_SUM);
    check_all(1);
    MPI_Allreduce(numbered, blank, 1, chain.type, MPI_SUM, MPI_COMM_WORLD);
    check_all(2);
    MPI_Scan(numbered, blank, 1, chain.type, MPI_SUM, MPI_COMM_WORLD);
    check_all(world_rank + 1);
    MPI_Request request;
    MPI_Ireduce(numbered, blank, 1, chain.type, MPI_SUM, 1, MPI_COMM_WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    check_all(2 * world_rank);
}

static void one_sided(void)
{
    const int other = 1 - world_rank;
    int *exposed = test_alloc(4 * (size_t)chain.span);
    MPI_Win win;
    MPI_Win_create(exposed, 4L * chain.span, 4, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    MPI_Win_fence(0, win);
    MPI_Put(chain.places, chain.count, MPI_INT, other, 0, 1, chain.type, win);
    MPI_Win_fence(0, win);
    MPI_Accumulate(numbered, 1, chain.type, other, 0, 1, chain.type, MPI_SUM, win);
    MPI_Win_fence(0, win);
    MPI_Get(blank, 1, chain.type, other, 0, 1, chain.type, win);
    MPI_Win_fence(0, win);
    MPI_Win_free(&win);
    check_all(2);
    chain_check(&chain, exposed, 1, 0, chain.count, 2);
    free(exposed);
}

static void file_view(const char *representation)
{
    char name[64];
    int id = getpid();
    MPI_Bcast(&id, 1, MPI_INT, 0, MPI_COMM_WORLD);
    snprintf(name, sizeof name, "deep-%d.data", id);
    MPI_File file;
    CHECK_EQUAL(MPI_File_open(MPI_COMM_WORLD, name,
                              MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL,
                              &file),
                MPI_SUCCESS);
    MPI_File_set_errhandler(file, MPI_ERRORS_ARE_FATAL);
    MPI_File_set_view(file, 4L * world_rank * chain.span, MPI_INT, chain.type, representation, MPI_INFO_NULL);
    MPI_File_write_all(file, numbered, 1, chain.type, MPI_STATUS_IGNORE);
    MPI_File_read_at(file, 0, blank, 1, chain.type, MPI_STATUS_IGNORE);
    check_all(1);
    MPI_File_set_view(file, 4L * world_rank * chain.span, MPI_INT, MPI_INT, representation, MPI_INFO_NULL);
    MPI_File_read(file, blank, chain.span - 1, MPI_INT, MPI_STATUS_IGNORE);
    check_all(1);
    MPI_File_close(&file);
}

static void run(int thread)
{
    (void)thread;
    chain = chain_new(SHAPE_ANY, DEPTH, 1);
    numbered = chain_numbered(&chain, 1);
    blank = test_alloc(4 * (size_t)chain.span);
    contents();
    packing();
    messages();
    collectives();
    one_sided();
    file_view("native");
    file_view("external32");
    chain_free(&chain);
    free(numbered);
    free(blank);
}

int main(void)
{
    test_start(MPI_THREAD_SERIALIZED);
    run_on_small_stack(run);
    return test_finish();
}
