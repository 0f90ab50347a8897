/* Many threads and ranks on one file at once. */
#include "tests/io/files.h"

#include <stdatomic.h>

enum { THREADS = 4, TURNS = 25, RANKS_MAX = 4, CELLS = 200 };

static MPI_File file;
static MPI_Comm comms[THREADS];
static atomic_int converting;

static int int_extent(MPI_Datatype type, MPI_Aint *extent, void *state)
{
    *extent = sizeof(int);
    return type == MPI_INT && !state ? MPI_SUCCESS : MPI_ERR_TYPE;
}

/* Returns only once every thread is inside its write. */
static int meet_and_copy(void *user, MPI_Datatype type, int count, void *stored, MPI_Offset position,
                         void *state)
{
    CHECK(type == MPI_INT && !state);
    for (converting++; converting < THREADS;)
        usleep(100);
    memcpy(stored, (int *)user + position, count * sizeof(int));
    return MPI_SUCCESS;
}

static void write_own_offset(int thread)
{
    const int value = world_rank * THREADS + thread;
    OK(MPI_File_write_at(file, value, &value, 1, MPI_INT, MPI_STATUS_IGNORE));
}

/* The file holds each number below `count` once. */
static void check_permutation(int count)
{
    int values[RANKS_MAX * THREADS * TURNS + 1];
    bool seen[RANKS_MAX * THREADS * TURNS] = {false};
    CHECK_EQUAL(read_raw("threads", values, sizeof values), count * sizeof(int));
    for (int i = 0; i < count; i++) {
        CHECK(values[i] >= 0 && values[i] < count && !seen[values[i]]);
        seen[values[i]] = true;
    }
    OK(MPI_File_set_size(file, 0));
}

static void explicit_offsets_do_not_serialise(void)
{
    OK(MPI_Register_datarep("meeting", MPI_CONVERSION_FN_NULL, meet_and_copy, int_extent, NULL));
    OK(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "meeting", MPI_INFO_NULL));
    test_threads(THREADS, write_own_offset);
    check_permutation(world_size * THREADS);
}

static int (*append)(MPI_File, const void *, int, MPI_Datatype, MPI_Status *);

static void append_numbers(int thread)
{
    for (int turn = 0; turn < TURNS; turn++) {
        const int value = (world_rank * THREADS + thread) * TURNS + turn;
        OK(append(file, &value, 1, MPI_INT, MPI_STATUS_IGNORE));
    }
}

static void pointers_give_each_place_out_once(void)
{
    set_cyclic_view(file, MPI_INT, "native");
    append = MPI_File_write;
    test_threads(THREADS, append_numbers);
    check_permutation(world_size * THREADS * TURNS);
    OK(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL));
    append = MPI_File_write_shared;
    test_threads(THREADS, append_numbers);
    check_permutation(world_size * THREADS * TURNS);
}

static void the_shared_pointer_moves_while_rank_0_is_outside_mpi(void)
{
    char nothing;
    OK(MPI_File_seek_shared(file, 0, MPI_SEEK_SET));
    if (world_rank == 0) {
        const int descriptor = open("threads", O_RDONLY);
        while (pread(descriptor, &nothing, 1, (off_t)sizeof(int) * (world_size - 1) - 1) != 1)
            usleep(1000);
        close(descriptor);
    } else {
        usleep(20000);
        OK(MPI_File_write_shared(file, &(int){world_rank - 1}, 1, MPI_INT, MPI_STATUS_IGNORE));
    }
    check_permutation(world_size - 1);
}

static void overwrite_and_read(int thread)
{
    int values[CELLS];
    for (int turn = 0; turn < TURNS; turn++) {
        for (int i = 0; i < CELLS; i++)
            values[i] = (world_rank * THREADS + thread) * TURNS + turn;
        OK(MPI_File_write_at(file, 0, values, CELLS, MPI_INT, MPI_STATUS_IGNORE));
        OK(MPI_File_read_at(file, 0, values, CELLS, MPI_INT, MPI_STATUS_IGNORE));
        for (int i = 0; i < CELLS; i++)
            CHECK_EQUAL(values[i], values[0]);
    }
}

static void atomic_mode_keeps_scattered_accesses_whole(void)
{
    int flag;
    MPI_Datatype spaced;
    MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &spaced);
    set_view(file, 0, MPI_INT, spaced, "native");
    OK(MPI_File_get_atomicity(file, &flag));
    CHECK(!flag);
    OK(MPI_File_set_atomicity(file, 1 + world_rank));
    OK(MPI_File_get_atomicity(file, &flag));
    CHECK(flag);
    test_threads(THREADS, overwrite_and_read);
}

static void use_own_file(int thread)
{
    char name[] = {(char)('a' + thread), 0};
    int values[CELLS], back[CELLS];
    MPI_File own;
    OK(MPI_File_open(comms[thread], name, SCRATCH, MPI_INFO_NULL, &own));
    set_cyclic_view(own, MPI_INT, "native");
    for (int turn = 0; turn < 5; turn++) {
        for (int i = 0; i < CELLS; i++)
            values[i] = ((turn * THREADS + thread) * CELLS + i) * world_size + world_rank;
        OK(MPI_File_write_at_all(own, 0, values, CELLS, MPI_INT, MPI_STATUS_IGNORE));
        OK(MPI_File_read_at_all(own, 0, back, CELLS, MPI_INT, MPI_STATUS_IGNORE));
        CHECK(memcmp(values, back, sizeof back) == 0);
    }
    OK(MPI_File_close(&own));
}

static void threads_run_collectives_on_their_own_files(void)
{
    for (int i = 0; i < THREADS; i++)
        MPI_Comm_dup(MPI_COMM_WORLD, &comms[i]);
    test_threads(THREADS, use_own_file);
    for (int i = 0; i < THREADS; i++)
        MPI_Comm_free(&comms[i]);
}

int main(void)
{
    files_start(MPI_THREAD_MULTIPLE);
    CHECK(world_size <= RANKS_MAX);
    file = open_world("threads", SCRATCH);
    explicit_offsets_do_not_serialise();
    pointers_give_each_place_out_once();
    the_shared_pointer_moves_while_rank_0_is_outside_mpi();
    atomic_mode_keeps_scattered_accesses_whole();
    OK(MPI_File_close(&file));
    threads_run_collectives_on_their_own_files();
    return files_finish();
}
