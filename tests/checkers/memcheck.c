/* Under Memcheck, exactly the bytes that arrive become defined, and undefined ones may be sent. With the
 * argument "overflow" it receives into short buffers, which has to be reported. */
#include "tests/checkers/transfers.h"

#include <mpi-ext.h>
#include <valgrind/memcheck.h>

enum { LONG = 1 << 16 };

static bool is_defined(const int64_t *place)
{
    int64_t bits = 0;
    CHECK_EQUAL(VALGRIND_GET_VBITS(place, &bits, sizeof bits), 1);
    return bits == 0;
}

/* The sender leaves its first element undefined. */
static void check_transfer(int way, Payload payload, int stride)
{
    int64_t *data = payload.data;
    const int last = (payload.count - 1) * stride;
    for (int i = stride; world_rank == 0 && i <= last; i += stride)
        data[i] = i;
    ways[way].move(payload);
    if (world_rank == 0) {
        CHECK(!is_defined(data) || ways[way].one_sided_rank == 0);
        return;
    }
    CHECK(is_defined(data) && !is_defined(&data[last + 1]));
    CHECK(stride == 1 || !is_defined(&data[1]));
    for (int i = stride; i <= last; i += stride)
        CHECK_EQUAL(data[i], i);
}

/* The ranks lend each other blocks of shared memory, and take turns in the slots of collectives. */
static void check_that_marks_do_not_linger(void)
{
    enum { COUNT = 2000, ROUNDS = 20 };
    for (int round = 0; round < ROUNDS; round++) {
        int64_t *undefined = malloc(COUNT * sizeof(int64_t)), *received = malloc(COUNT * sizeof(int64_t));
        MPI_Sendrecv(undefined, COUNT, MPI_INT64_T, 1 - world_rank, 0, received, COUNT, MPI_INT64_T,
                     1 - world_rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        CHECK(is_defined(&received[COUNT / 2]));
        MPI_Allreduce(undefined, received, 2, MPI_INT64_T, MPI_MAX, MPI_COMM_WORLD);
        CHECK(is_defined(received) && !is_defined(undefined));
        free(undefined);
        free(received);
    }
}

static void check_short_message(void)
{
    int64_t *data = world_rank == 0 ? test_alloc(LONG * sizeof(int64_t)) : malloc(LONG * sizeof(int64_t));
    by_blocking_calls((Payload){data, world_rank == 0 ? LONG / 2 : LONG, MPI_INT64_T, MPI_COMM_WORLD});
    CHECK(world_rank == 0 || (is_defined(&data[LONG / 2 - 1]) && !is_defined(&data[LONG / 2])));
    free(data);
}

static void check_put_over_undefined_store(void)
{
    int64_t *base, own = world_rank;
    MPI_Win win;
    MPI_Win_allocate(sizeof(int64_t), 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win);
    VALGRIND_MAKE_MEM_UNDEFINED(base, sizeof *base);
    MPI_Win_fence(0, win);
    MPI_Put(&own, 1, MPI_INT64_T, 1 - world_rank, 0, 1, MPI_INT64_T, win);
    MPI_Win_fence(0, win);
    CHECK_EQUAL(*base, 1 - world_rank);
    MPI_Win_free(&win);
}

static void check_file(void)
{
    char name[32];
    snprintf(name, sizeof name, "memcheck-%d", (int)getpid());
    MPI_Bcast(name, sizeof name, MPI_CHAR, 0, MPI_COMM_WORLD);
    MPI_File file;
    MPI_File_open(MPI_COMM_WORLD, name, MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE,
                  MPI_INFO_NULL, &file);
    int64_t *data = malloc(2 * sizeof(int64_t));
    CHECK_EQUAL(MPI_File_write_at_all(file, 0, data, world_rank, MPI_INT64_T, MPI_STATUS_IGNORE),
                MPI_SUCCESS);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_File_read_at(file, 0, data, 2, MPI_INT64_T, MPI_STATUS_IGNORE);
    CHECK(is_defined(&data[0]) && !is_defined(&data[1]));
    free(data);
    MPI_File_close(&file);
}

static int check_marks(int error, void *data)
{
    const int64_t *words = data;
    CHECK(!is_defined(&words[0]) && is_defined(&words[1]));
    return error;
}

/* A buffer that is being sent counts as defined only until the callback. */
static void check_continuation(void)
{
    int64_t *words = malloc(2 * sizeof(int64_t));
    MPI_Request continuations, requests[2];
    MPIX_Continue_init(0, 0, MPI_INFO_NULL, &continuations);
    MPI_Issend(&words[0], 1, MPI_INT64_T, 1 - world_rank, 0, MPI_COMM_WORLD, &requests[0]);
    MPI_Irecv(&words[1], 1, MPI_INT64_T, 1 - world_rank, 0, MPI_COMM_WORLD, &requests[1]);
    MPIX_Continueall(2, requests, check_marks, words, 0, MPI_STATUSES_IGNORE, continuations);
    MPI_Wait(&continuations, MPI_STATUS_IGNORE);
    MPI_Request_free(&continuations);
    free(words);
}

/* The last element is missing, which Memcheck's allocator has left room for. */
static void check_overflow_is_found(int count)
{
    int64_t *data = test_alloc((size_t)(count - world_rank) * sizeof(int64_t));
    const unsigned before = VALGRIND_COUNT_ERRORS;
    by_blocking_calls((Payload){data, count, MPI_INT64_T, MPI_COMM_WORLD});
    CHECK_EQUAL(VALGRIND_COUNT_ERRORS > before, world_rank == 1);
    free(data);
}

int main(int argc, char **argv)
{
    test_start(MPI_THREAD_MULTIPLE);
    if (argc > 1 && strcmp(argv[1], "overflow") == 0) {
        for (size_t i = 0; i < sizeof counts / sizeof *counts; i++)
            check_overflow_is_found(counts[i]);
        return test_finish();
    }
    for_each_transfer(check_transfer);
    check_that_marks_do_not_linger();
    check_short_message();
    check_put_over_undefined_store();
    check_file();
    check_continuation();
    return test_finish();
}
