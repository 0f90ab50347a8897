/* A rank that waits for another through a file, or for a lock on one, still moves its messages, and gets its
 * turn. This program's pread and pwrite stand in for the C library's, and can be slow. */
#include "endpoints/progress/operation.h"
#include "tests/io/files.h"

#include <sys/stat.h>
#include <sys/syscall.h>

enum { COUNT = 200, SLOW_MICROSECONDS = 5000, POLLS = 200 };

static bool slow;           /* writes are */
static _Atomic long *reads; /* if set, counts those begun by all ranks */
static MPI_Comm pair;       /* ranks 0 and 1 */
static int values[COUNT];

ssize_t pread(int fd, void *buf, size_t nbytes, off_t offset)
{
    /* A read lasts until another has begun, unless none does. */
    const long turn = reads ? ++*reads : 0;
    for (int i = 0; i < 200 && reads && *reads == turn; i++)
        usleep(500);
    return syscall(SYS_pread64, fd, buf, nbytes, offset);
}

ssize_t pwrite(int fd, const void *buf, size_t n, off_t offset)
{
    if (slow)
        usleep(SLOW_MICROSECONDS);
    return syscall(SYS_pwrite64, fd, buf, n, offset);
}

static MPI_File open_on(MPI_Comm comm, const char *name, int amode)
{
    MPI_File file;
    OK(MPI_File_open(comm, name, amode, MPI_INFO_NULL, &file));
    return file;
}

/* Rank 1 returns only once rank 0 has made progress after its own return. */
static MPI_Request depend_on_rank_0(void)
{
    MPI_Request request = MPI_REQUEST_NULL;
    if (world_rank == 0) {
        MPI_Irecv(NULL, 0, MPI_BYTE, 1, 1, pair, &request);
        MPI_Send(NULL, 0, MPI_BYTE, 1, 0, pair);
    } else {
        MPI_Recv(NULL, 0, MPI_BYTE, 0, 0, pair, MPI_STATUS_IGNORE);
        MPI_Ssend(NULL, 0, MPI_BYTE, 0, 1, pair);
    }
    return request;
}

/* Each says whether rank 1 has acted. `own` is open in rank 0 alone. */
typedef bool Look(MPI_File own, MPI_File shared);

static bool by_reading(MPI_File own, UNUSED MPI_File shared)
{
    int value = 0;
    OK(MPI_File_read_at(own, 0, &value, 1, MPI_INT, MPI_STATUS_IGNORE));
    return value;
}

static bool by_starting_a_read(MPI_File own, UNUSED MPI_File shared)
{
    int value = 0;
    MPI_Request request;
    OK(MPI_File_iread_at_all(own, 0, &value, 1, MPI_INT, &request));
    OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    return value;
}

static bool by_size(MPI_File own, UNUSED MPI_File shared)
{
    return size_of(own) > 0;
}

static bool by_seeking(MPI_File own, UNUSED MPI_File shared)
{
    OK(MPI_File_seek(own, 0, MPI_SEEK_END));
    return position_of(own) > 0;
}

static bool by_shared_pointer(UNUSED MPI_File own, MPI_File shared)
{
    return shared_position_of(shared) > 0;
}

static bool by_syncing(MPI_File own, UNUSED MPI_File shared)
{
    OK(MPI_File_sync(own));
    return access("made", F_OK) == 0;
}

static bool by_opening(UNUSED MPI_File own, UNUSED MPI_File shared)
{
    MPI_File file;
    return MPI_File_open(MPI_COMM_SELF, "made", MPI_MODE_RDONLY, MPI_INFO_NULL, &file) == MPI_SUCCESS &&
           MPI_File_close(&file) == MPI_SUCCESS;
}

static bool by_deleting(UNUSED MPI_File own, UNUSED MPI_File shared)
{
    return MPI_File_delete("made", MPI_INFO_NULL) == MPI_SUCCESS;
}

static void a_loop_makes_progress(Look *look)
{
    MPI_File shared = open_on(pair, "watched", SCRATCH);
    MPI_File own = open_on(MPI_COMM_SELF, "watched", MPI_MODE_RDONLY);
    MPI_Request request = depend_on_rank_0();
    if (world_rank == 1) {
        OK(MPI_File_write_shared(shared, &world_rank, 1, MPI_INT, MPI_STATUS_IGNORE));
        CHECK(mknod("made", S_IFREG | 0600, 0) == 0);
    }
    while (world_rank == 0 && !look(own, shared))
        continue;
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    OK(MPI_File_close(&own));
    OK(MPI_File_close(&shared));
    unlink("made");
    MPI_Barrier(pair);
}

/* Collective. Rank 1 gets a descriptor whose closing ends its lock on all of the file. */
static int lock_in_rank_1(const char *name)
{
    const int descriptor = open(name, O_RDWR);
    CHECK(descriptor >= 0);
    CHECK(world_rank != 1 || fcntl(descriptor, F_OFD_SETLKW, &(struct flock){.l_type = F_WRLCK}) == 0);
    MPI_Barrier(pair);
    return descriptor;
}

static void a_wait_for_a_lock_makes_progress(void)
{
    MPI_File file = open_on(pair, "locked", SCRATCH);
    OK(MPI_File_set_atomicity(file, true));
    const int descriptor = lock_in_rank_1("locked");
    MPI_Request request = depend_on_rank_0();
    if (world_rank == 0)
        OK(MPI_File_write_at(file, 0, values, COUNT, MPI_INT, MPI_STATUS_IGNORE));
    else
        CHECK_EQUAL(lseek(descriptor, 0, SEEK_END), 0);
    close(descriptor);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    OK(MPI_File_close(&file));
}

static void interleave(MPI_File file)
{
    MPI_Datatype spaced;
    MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &spaced);
    set_view(file, world_rank * (MPI_Offset)sizeof(int), MPI_INT, spaced, "native");
    for (int i = 0; i < COUNT; i++)
        values[i] = 2 * i + world_rank;
}

static void a_test_does_not_wait_for_a_lock(const char *buffering)
{
    MPI_File file = open_on(pair, "nfs:locked", SCRATCH);
    set_hint(file, "collective_buffering", buffering);
    interleave(file);
    int back[COUNT] = {0};
    for (int reading = 0; reading < 2; reading++) {
        MPI_Request request;
        const int descriptor = lock_in_rank_1("locked");
        OK(reading ? MPI_File_iread_at_all(file, 0, back, COUNT, MPI_INT, &request)
                   : MPI_File_iwrite_at_all(file, 0, values, COUNT, MPI_INT, &request));
        for (int i = 0, done; i < 10; i++) {
            MPI_Barrier(pair);
            OK(MPI_Test(&request, &done, MPI_STATUS_IGNORE));
            CHECK(!done);
        }
        MPI_Barrier(pair);
        close(descriptor);
        OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
        MPI_Barrier(pair);
    }
    CHECK(memcmp(values, back, sizeof back) == 0);
    OK(MPI_File_close(&file));
}

/* Rank 1 does its part of the survey as it starts, and then stays outside MPI. */
static void a_stalled_collective_costs_polls_nothing(void)
{
    MPI_File file = open_on(pair, "stalled", SCRATCH);
    MPI_Request request;
    interleave(file);
    if (world_rank == 1)
        MPI_Recv(NULL, 0, MPI_BYTE, 0, 0, pair, MPI_STATUS_IGNORE);
    OK(MPI_File_iwrite_at_all(file, 0, values, COUNT, MPI_INT, &request));
    MPI_Send(NULL, 0, MPI_BYTE, 1 - world_rank, 0, pair);
    if (world_rank == 0) {
        MPI_Recv(NULL, 0, MPI_BYTE, 1, 0, pair, MPI_STATUS_IGNORE);
        for (int i = 0, found; i < POLLS; i++)
            MPI_Iprobe(1, 0, pair, &found, MPI_STATUS_IGNORE);
        CHECK(!operations_can_advance(endpoint_of_thread()));
        CHECK(mknod("made", S_IFREG | 0600, 0) == 0);
    }
    while (world_rank == 1 && unlink("made") != 0)
        usleep(1000);
    OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    OK(MPI_File_close(&file));
}

static void the_size_is_atomic_too(void)
{
    enum { PIECES = 10, SIZE = (2 * PIECES - 1) * sizeof(int) };
    MPI_File file = open_on(pair, "growing", SCRATCH);
    set_hint(file, "romio_ds_write", "disable");
    interleave(file);
    OK(MPI_File_set_atomicity(file, true));
    slow = true;
    if (world_rank == 0)
        OK(MPI_File_write_at(file, 0, values, PIECES, MPI_INT, MPI_STATUS_IGNORE));
    slow = false;
    MPI_Offset size = 0;
    while (size == 0)
        size = size_of(file);
    CHECK_EQUAL(size, SIZE);
    OK(MPI_File_close(&file));
}

/* Left to themselves, they would never all be without a read lock. */
static void readers_let_a_writer_in(void)
{
    MPI_Win window;
    MPI_Aint size;
    int unit;
    MPI_File file = open_world("flag", SCRATCH);
    OK(MPI_File_set_atomicity(file, true));
    MPI_Win_allocate_shared(sizeof *reads, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &reads, &window);
    *reads = 0;
    MPI_Win_shared_query(window, 0, &size, &unit, &reads);
    MPI_Barrier(MPI_COMM_WORLD);
    while (world_rank == 0 && *reads < world_size)
        usleep(1000);
    if (world_rank == 0)
        OK(MPI_File_write_at(file, 0, &world_size, 1, MPI_INT, MPI_STATUS_IGNORE));
    while (!by_reading(file, MPI_FILE_NULL))
        continue;
    reads = NULL;
    MPI_Win_free(&window);
    OK(MPI_File_close(&file));
}

int main(void)
{
    static Look *const looks[] = {by_reading,        by_starting_a_read, by_size,    by_seeking,
                                  by_shared_pointer, by_syncing,         by_opening, by_deleting};
    files_start(MPI_THREAD_SINGLE);
    MPI_Comm_split(MPI_COMM_WORLD, world_rank < 2 ? 0 : MPI_UNDEFINED, 0, &pair);
    if (pair != MPI_COMM_NULL) {
        for (size_t i = 0; i < COUNT_OF(looks); i++)
            a_loop_makes_progress(looks[i]);
        a_wait_for_a_lock_makes_progress();
        a_test_does_not_wait_for_a_lock("true");
        a_test_does_not_wait_for_a_lock("false");
        a_stalled_collective_costs_polls_nothing();
        the_size_is_atomic_too();
        MPI_Comm_free(&pair);
    }
    readers_let_a_writer_in();
    return files_finish();
}
