/* Random views and buffers against a model of the file, and what two phases and passing over holes save. */
#include "tests/io/files.h"

enum { TILE = 60, TILES = 40, CELLS = TILE * TILES, ROUNDS = 60, NOBODY = -1, UNTOUCHED = -7 };

/* All ranks draw the same numbers, and so know each other's views. */
static uint64_t seed;

typedef struct {
    int owners[TILE]; /* the rank whose view has each int of a tile */
    int first, count; /* the access of this rank, in etypes */
    int cells[CELLS]; /* the int of the file that each etype of its view is */
    int model[CELLS];
} Round;

static void draw_view(Round *round, MPI_File file)
{
    int places[TILE], count = 0;
    const uint32_t longest = 1 + test_random(&seed, 8);
    for (int i = 0, owner = 0, left = 0; i < TILE; i++, left--) {
        if (left == 0) {
            owner = NOBODY + (int)test_random(&seed, world_size + 1);
            left = 1 + (int)test_random(&seed, longest);
        }
        round->owners[i] = owner;
        if (owner == world_rank)
            places[count++] = i;
    }
    for (int i = 0; i < count * TILES; i++)
        round->cells[i] = i / count * TILE + places[i % count];
    MPI_Datatype picked, tile;
    MPI_Type_create_indexed_block(count, 1, places, MPI_INT, &picked);
    MPI_Type_create_resized(picked, 0, TILE * sizeof(int), &tile);
    MPI_Type_free(&picked);
    set_view(file, 0, MPI_INT, tile, "native");
}

/* Picks every rank's access. The model gets `stamp` plus its index wherever one reaches, unless that is 0. */
static void draw_accesses(Round *round, int stamp)
{
    for (int rank = 0; rank < world_size; rank++) {
        int visible = 0;
        for (int i = 0; i < CELLS; i++)
            visible += round->owners[i % TILE] == rank;
        const int first = (int)test_random(&seed, visible / 3 + 1);
        const int count =
            test_random(&seed, 8) ? visible - first - (int)test_random(&seed, visible / 3 + 1) : 0;
        for (int i = 0, seen = 0; i < CELLS && stamp; i++) {
            if (round->owners[i % TILE] != rank)
                continue;
            if (seen >= first && seen < first + count)
                round->model[i] = stamp + i;
            seen++;
        }
        if (rank == world_rank) {
            round->first = first;
            round->count = count;
        }
    }
}

static void play(Round *round, MPI_File file, int stamp, MPI_Datatype type, int stride)
{
    static int buffer[2 * CELLS], actual[CELLS];
    MPI_Status status;
    draw_view(round, file);
    draw_accesses(round, stamp);
    for (int i = 0; i < round->count; i++)
        buffer[i * stride] = stamp + round->cells[round->first + i];
    OK((test_random(&seed, 4) ? MPI_File_write_at_all : MPI_File_write_at)(file, round->first, buffer,
                                                                           round->count, type, &status));
    CHECK_EQUAL(count_of(&status, type), round->count);
    memset(actual, 0, sizeof actual);
    read_raw("views", actual, sizeof actual);
    CHECK(memcmp(actual, round->model, sizeof actual) == 0);

    /* Half of the reads meet the end of the file. */
    const int end = test_random(&seed, 2) ? CELLS : (int)test_random(&seed, CELLS);
    OK(MPI_File_set_size(file, end * (MPI_Offset)sizeof(int)));
    memset(round->model + end, 0, (CELLS - end) * sizeof(int));
    draw_view(round, file);
    draw_accesses(round, 0);
    for (int i = 0; i < 2 * CELLS; i++)
        buffer[i] = UNTOUCHED;
    OK((test_random(&seed, 2) ? MPI_File_read_at_all : MPI_File_read_at)(file, round->first, buffer,
                                                                         round->count, type, &status));
    int present = 0;
    while (present < round->count && round->cells[round->first + present] < end)
        present++;
    CHECK_EQUAL(count_of(&status, type), present);
    for (int i = 0; i < 2 * CELLS; i++) {
        const bool read = i % stride == 0 && i / stride < present;
        CHECK_EQUAL(buffer[i], read ? round->model[round->cells[round->first + i / stride]] : UNTOUCHED);
    }
}

static void random_views_match_the_model(void)
{
    static Round round;
    static const char *const windows[] = {"301", "1024", "4000000"}, *const aggregators[] = {"1", "2", "3",
                                                                                             "9"};
    MPI_File file = open_world("views", SCRATCH);
    MPI_Datatype spaced;
    MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &spaced);
    MPI_Type_commit(&spaced);
    for (int i = 1; i <= ROUNDS; i++) {
        set_hint(file, "cb_buffer_size", windows[test_random(&seed, 3)]);
        set_hint(file, "cb_nodes", aggregators[test_random(&seed, 4)]);
        const int stride = 1 + (int)test_random(&seed, 2);
        play(&round, file, i * CELLS, stride == 1 ? MPI_INT : spaced, stride);
    }
    MPI_Type_free(&spaced);
    OK(MPI_File_close(&file));
}

/* The read and write system calls of this thread so far. */
static long system_calls(void)
{
    long reads, writes;
    FILE *counts = fopen("/proc/thread-self/io", "r");
    if (!counts)
        return 0; /* a kernel without this accounting */
    CHECK_EQUAL(fscanf(counts, "rchar: %*d wchar: %*d syscr: %ld syscw: %ld", &reads, &writes), 2);
    fclose(counts);
    return reads + writes;
}

static void short_runs_take_few_system_calls(void)
{
    static int data[CELLS];
    MPI_File file = open_world("calls", SCRATCH);
    set_hint(file, "cb_buffer_size", "65536");
    set_cyclic_view(file, MPI_INT, "native");
    const long before = system_calls();
    OK(MPI_File_write_at_all(file, 0, data, CELLS, MPI_INT, MPI_STATUS_IGNORE));
    OK(MPI_File_read_at_all(file, 0, data, CELLS, MPI_INT, MPI_STATUS_IGNORE));
    OK(MPI_File_read_at(file, 0, data, CELLS, MPI_INT, MPI_STATUS_IGNORE));
    CHECK(system_calls() - before < CELLS / 4);
    OK(MPI_File_close(&file));
}

static void a_view_for_reading_may_overlap_itself(void)
{
    MPI_File file = open_world("overlap", MPI_MODE_CREATE | MPI_MODE_WRONLY);
    OK(MPI_File_write_all(file, "abcdefgh", 8, MPI_CHAR, MPI_STATUS_IGNORE));
    OK(MPI_File_close(&file));
    file = open_world("overlap", MPI_MODE_RDONLY | MPI_MODE_DELETE_ON_CLOSE);
    MPI_Datatype type;
    MPI_Type_indexed(2, (int[]){4, 2}, (int[]){0, 1}, MPI_CHAR, &type);
    set_view(file, 0, MPI_CHAR, type, "native");
    char text[13] = "";
    OK(MPI_File_read_all(file, text, 12, MPI_CHAR, MPI_STATUS_IGNORE));
    CHECK(strcmp(text, "abcdbcefghfg") == 0);
    OK(MPI_File_close(&file));
}

int main(void)
{
    files_start(MPI_THREAD_SINGLE);
    seed = test_seed();
    random_views_match_the_model();
    short_runs_take_few_system_calls();
    a_view_for_reading_may_overlap_itself();
    return files_finish();
}
