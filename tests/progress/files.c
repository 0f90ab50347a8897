/* A long nonblocking file access returns at once, goes on outside MPI, and keeps its place among the other
 * calls on its file. The test's own pread and pwrite hold the library's threads at a gate. Two ranks. */
#include "tests/progress/outside.h"

#include <errno.h>
#include <mpi-ext.h>
#include <poll.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/syscall.h>

enum { COUNT = 1 << 18, BYTES = COUNT * sizeof(int), DELAY_MICROSECONDS = 5000 };

static pthread_t main_thread;
static sem_t reached, opened, passed;
static atomic_bool gated, slow;
static atomic_int write_errno;
static int out[2 * COUNT], in[2 * COUNT];

static ssize_t transfer(long call, int descriptor, uintptr_t data, size_t size, off_t offset)
{
    const bool here = pthread_equal(pthread_self(), main_thread), waits = !here && gated;
    if (waits) {
        sem_post(&reached);
        sem_wait(&opened);
    }
    if (!here && slow)
        usleep(DELAY_MICROSECONDS);
    const ssize_t result = syscall(call, descriptor, data, size, offset);
    if (waits)
        sem_post(&passed);
    return result;
}

ssize_t pread(int fd, void *buf, size_t nbytes, off_t offset)
{
    return transfer(SYS_pread64, fd, (uintptr_t)buf, nbytes, offset);
}

ssize_t pwrite(int fd, const void *buf, size_t n, off_t offset)
{
    errno = write_errno;
    return write_errno ? -1 : transfer(SYS_pwrite64, fd, (uintptr_t)buf, n, offset);
}

static MPI_File open_own(void)
{
    MPI_File file;
    OK(MPI_File_open(MPI_COMM_SELF, world_rank ? "one" : "zero", SCRATCH, MPI_INFO_NULL, &file));
    return file;
}

static bool is_complete(MPI_Request request)
{
    int flag;
    OK(MPI_Request_get_status(request, &flag, MPI_STATUS_IGNORE));
    return flag;
}

static void wait_for(MPI_Request *request, MPI_Count ints)
{
    MPI_Status status;
    OK(MPI_Wait(request, &status));
    CHECK_EQUAL(count_of(&status, MPI_INT), ints);
}

static void let_one_pass(void)
{
    gated = false;
    sem_post(&opened);
    sem_wait(&passed);
}

static void goes_on_outside(void)
{
    MPI_File file = open_own();
    MPI_Request first, second;
    gated = true;
    OK(MPI_File_iwrite(file, out, COUNT, MPI_INT, &first));
    sem_wait(&reached);
    CHECK(!is_complete(first));
    CHECK_EQUAL(position_of(file), BYTES);

    /* Neither a short access nor a wait stands in line behind it. */
    OK(MPI_File_iwrite(file, out + COUNT, 1, MPI_INT, &second));
    CHECK(is_complete(second));
    wait_for(&second, 1);
    OK(MPI_File_iwrite_at(file, BYTES, out + COUNT, COUNT, MPI_INT, &second));
    wait_for(&second, COUNT);
    OK(MPI_File_iread_at(file, BYTES, in, COUNT, MPI_INT, &second));
    OK(MPI_Waitall(1, &second, MPI_STATUSES_IGNORE));
    let_one_pass();
    wait_for(&first, COUNT);

    /* The datatype may be freed meanwhile, and the file may end early. */
    MPI_Datatype spaced;
    MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &spaced);
    MPI_Type_commit(&spaced);
    gated = true;
    OK(MPI_File_iread_at(file, BYTES + sizeof(int), in, COUNT, spaced, &first));
    MPI_Type_free(&spaced);
    sem_wait(&reached);
    let_one_pass();
    wait_for(&first, COUNT - 1);
    CHECK_EQUAL(in[2 * COUNT - 4], out[2 * COUNT - 1]);
    OK(MPI_File_close(&file));
}

static int pass_error(int error, void *data)
{
    return data ? MPI_ERR_OTHER : error;
}

static void wakes_an_event_loop(void)
{
    MPI_File file = open_own();
    MPI_Request continuations, request;
    MPI_Status status;
    struct pollfd watched = {.events = POLLIN};
    OK(MPIX_Continue_init(0, 0, MPI_INFO_NULL, &continuations));
    OK(MPIX_Continue_get_fd(continuations, &watched.fd));
    gated = true;
    OK(MPI_File_iwrite(file, out, COUNT, MPI_INT, &request));
    OK(MPIX_Continue(&request, pass_error, NULL, 0, &status, continuations));
    sem_wait(&reached);
    let_one_pass();
    CHECK_EQUAL(poll(&watched, 1, -1), 1);
    OK(MPI_Wait(&continuations, MPI_STATUS_IGNORE));
    CHECK_EQUAL(count_of(&status, MPI_INT), COUNT);
    MPI_Request_free(&continuations);
    OK(MPI_File_close(&file));
}

/* Its request is freed, so only the later call can wait for it. */
static void write_slowly(MPI_File file, MPI_Offset offset)
{
    MPI_Request request;
    OK(MPI_File_iwrite_at(file, offset, out, COUNT, MPI_INT, &request));
    OK(MPI_Request_free(&request));
}

static void keeps_its_place(void)
{
    MPI_File file = open_own();
    slow = true;
    write_slowly(file, 0);
    CHECK_EQUAL(size_of(file), BYTES);
    write_slowly(file, BYTES);
    OK(MPI_File_read_at(file, 2 * BYTES - sizeof(int), in, 1, MPI_INT, MPI_STATUS_IGNORE));
    CHECK_EQUAL(in[0], out[COUNT - 1]);
    write_slowly(file, BYTES);
    OK(MPI_File_set_size(file, 0));
    CHECK_EQUAL(size_of(file), 0);
    OK(MPI_File_set_atomicity(file, true));
    write_slowly(file, 0);
    OK(MPI_File_set_view(file, 4, MPI_INT, MPI_INT, "native", MPI_INFO_NULL));
    OK(MPI_File_read_at(file, 0, in, 1, MPI_INT, MPI_STATUS_IGNORE));
    CHECK_EQUAL(in[0], out[1]);

    MPI_Request request;
    OK(MPI_File_iwrite_shared(file, out, COUNT, MPI_INT, &request));
    OK(MPI_File_close(&file));
    CHECK(is_complete(request));
    wait_for(&request, COUNT);
    slow = false;
}

static atomic_bool measured;

/* There is always a write under way, since the next one starts before this one may pass the gate. */
static void *keep_writing(void *file)
{
    for (int i = 1; !measured; i++) {
        write_slowly(file, (MPI_Offset)(i % 3) * BYTES);
        sem_post(&opened);
        sem_wait(&passed);
        sem_wait(&reached);
    }
    let_one_pass();
    return NULL;
}

static void later_writes_starve_no_query(void)
{
    MPI_File file = open_own();
    pthread_t writer;
    gated = true;
    write_slowly(file, 0);
    sem_wait(&reached);
    pthread_create(&writer, NULL, keep_writing, file);
    CHECK(size_of(file) >= BYTES);
    measured = true;
    pthread_join(writer, NULL);
    OK(MPI_File_close(&file));
}

static int handled;

static void count_error(MPI_File *file, int *code, ...)
{
    CHECK(*file != MPI_FILE_NULL && *code != MPI_SUCCESS);
    handled++;
}

static void reports_errors(void)
{
    MPI_File file = open_own();
    MPI_Errhandler handler;
    MPI_Request request;
    MPI_File_create_errhandler(count_error, &handler);
    MPI_File_set_errhandler(file, handler);
    MPI_Errhandler_free(&handler);
    write_errno = ENOSPC;
    OK(MPI_File_iwrite(file, out, COUNT, MPI_INT, &request));
    CHECK_ERROR(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_ERR_NO_SPACE, "cannot write");
    OK(MPI_File_sync(file));
    write_slowly(file, 0);
    CHECK_ERROR(MPI_File_sync(file), MPI_ERR_NO_SPACE, "cannot write");
    OK(MPI_File_sync(file));
    write_slowly(file, 0);
    CHECK_ERROR(MPI_File_close(&file), MPI_ERR_NO_SPACE, "cannot write");
    CHECK_EQUAL(handled, 3);
    write_errno = 0;
}

/* While rank 0's part of a collective is stuck in the storage, its helper still serves a long message. */
static void leaves_the_helper_free(void)
{
    MPI_File file = open_world("both", SCRATCH);
    MPI_Request requests[2];
    gated = world_rank == 0;
    if (world_rank == 1)
        outside_wait();
    OK(MPI_File_iwrite_at_all(file, (MPI_Offset)world_rank * BYTES, out, COUNT, MPI_INT, &requests[0]));
    if (world_rank == 0) {
        MPI_Irecv(in, COUNT, MPI_INT, 1, 0, MPI_COMM_WORLD, &requests[1]);
        outside_post(1);
        sem_wait(&reached);
        outside_post(1);
        outside_wait();
        let_one_pass();
        MPI_Wait(&requests[1], MPI_STATUS_IGNORE);
    } else {
        wait_for(&requests[0], COUNT);
        outside_wait();
        MPI_Ssend(out, COUNT, MPI_INT, 0, 0, MPI_COMM_WORLD);
        outside_post(0);
    }
    OK(MPI_Wait(&requests[0], MPI_STATUS_IGNORE));
    OK(MPI_File_close(&file));
}

int main(int argc, char **argv)
{
    main_thread = pthread_self();
    sem_init(&reached, 0, 0);
    sem_init(&opened, 0, 0);
    sem_init(&passed, 0, 0);
    outside_start(argc, argv);
    for (int i = 0; i < 2 * COUNT; i++)
        out[i] = i;
    goes_on_outside();
    wakes_an_event_loop();
    keeps_its_place();
    int level;
    MPI_Query_thread(&level);
    if (level == MPI_THREAD_MULTIPLE)
        later_writes_starve_no_query();
    reports_errors();
    leaves_the_helper_free();
    return outside_finish();
}
