/* Windows that allocate follow mpi_minimum_memory_alignment, and contiguous ones stay contiguous. */
#include "tests/rma/windows.h"

static const long alignments[] = {16, 8192, 1L << 21, 1L << 30};
enum { ALIGNMENTS = sizeof alignments / sizeof *alignments };

static MPI_Info info_aligning(long alignment, const char *key, const char *value)
{
    char text[32];
    snprintf(text, sizeof text, "%ld", alignment);
    MPI_Info info = info_with("mpi_minimum_memory_alignment", text);
    MPI_Info_set(info, key, value);
    return info;
}

static long reported_alignment(MPI_Win win)
{
    char text[32] = "0";
    int size = sizeof text, found;
    MPI_Info info;
    MPI_Win_get_info(win, &info);
    MPI_Info_get_string(info, "mpi_minimum_memory_alignment", &size, text, &found);
    MPI_Info_free(&info);
    return strtol(text, NULL, 10);
}

/* Each rank writes the last byte of the next one's memory. */
static void check_and_free(MPI_Win win, MPI_Comm comm, const char *base)
{
    int rank, size;
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    const int next = (rank + 1) % size;
    MPI_Win_fence(0, win);
    MPI_Put(&(char){7}, 1, MPI_CHAR, next, 5000 + next, 1, MPI_CHAR, win);
    MPI_Win_fence(0, win);
    CHECK_EQUAL(base[5000 + rank], 7);
    MPI_Win_free(&win);
}

static void each_part_is_aligned(long alignment, MPI_Comm comm, bool shared, const char *key,
                                 const char *value)
{
    int rank;
    char *base;
    MPI_Win win;
    MPI_Comm_rank(comm, &rank);
    MPI_Info info = info_aligning(alignment, key, value);
    (shared ? MPI_Win_allocate_shared : MPI_Win_allocate)(5001 + rank, 1, info, comm, &base, &win);
    MPI_Info_free(&info);
    CHECK_EQUAL((uintptr_t)base % alignment, 0);
    CHECK_EQUAL(reported_alignment(win), alignment);
    check_and_free(win, comm, base);
}

/* The first rank has no memory, and only the last asks for the alignment. */
static void the_whole_is_aligned(long alignment, MPI_Comm node)
{
    int rank, size, unit;
    char *base, *first;
    MPI_Aint bytes;
    MPI_Win win;
    MPI_Comm_rank(node, &rank);
    MPI_Comm_size(node, &size);
    MPI_Info info = info_aligning(rank == size - 1 ? alignment : 1, "alloc_shared_noncontig", "false");
    MPI_Win_allocate_shared(rank ? 3 : 0, 1, info, node, &base, &win);
    MPI_Info_free(&info);
    MPI_Win_shared_query(win, MPI_PROC_NULL, &bytes, &unit, &first);
    CHECK_EQUAL((uintptr_t)first % alignment, 0);
    CHECK(!rank || base == first + 3 * (rank - 1));
    MPI_Win_free(&win);
}

static void nonsense_is_ignored_and_the_impossible_refused(void)
{
    char *base;
    MPI_Win win;
    MPI_Info info = info_aligning(24, "alloc_shm", "true");
    MPI_Win_allocate(8, 1, info, MPI_COMM_WORLD, &base, &win);
    CHECK_EQUAL(reported_alignment(win), 0);
    MPI_Win_free(&win);
    MPI_Info_free(&info);
    test_return_errors();
    info = info_aligning(1L << 62, "alloc_shm", "true");
    CHECK_ERROR(MPI_Win_allocate(8, 1, info, MPI_COMM_WORLD, &base, &win), MPI_ERR_NO_MEM, "to align");
    MPI_Info_free(&info);
}

int main(void)
{
    test_start(MPI_THREAD_SINGLE);
    MPI_Comm node;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    for (int i = 0; i < ALIGNMENTS; i++) {
        const long own = alignments[(i + world_rank) % ALIGNMENTS];
        each_part_is_aligned(own, MPI_COMM_WORLD, false, "alloc_shm", "true");
        each_part_is_aligned(own, MPI_COMM_WORLD, false, "alloc_shm", "false");
        each_part_is_aligned(own, node, true, "alloc_shared_noncontig", "true");
        the_whole_is_aligned(alignments[i], node);
    }
    nonsense_is_ignored_and_the_impossible_refused();
    MPI_Comm_free(&node);
    return test_finish();
}
