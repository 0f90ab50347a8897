/* Sieved writes take few system calls, and never undo another write. This program's functions stand in for
 * the C library's: they count, hold a sieve between its read and its write, and play file systems without
 * locks. */
#include "locks/compiler.h"
#include "tests/io/files.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#define VISIBLE __attribute__((visibility("default")))

enum { ROWS = 500, WIDTH = 4, CELLS = ROWS * WIDTH, FEW = 20, LUSTRE = 0x0BD00BD0, FUSE = 0x65735546 };
enum { RACE_NONE, RACE_OPEN, RACE_WON };

static _Thread_local int reads, writes, lock_calls;
static _Thread_local bool pausing; /* the next read starts a race */
static _Atomic int *race;          /* shared by the ranks */
static bool refusing, unreadable;
static _Atomic bool time_stands; /* for all but the main thread */
static int file_system_type, closed_by_write = -1;
static int observer = -1; /* a descriptor through which no write may show a write lock */
static const char *mount_options;

VISIBLE ssize_t pread(int fd, void *buf, size_t nbytes, off_t offset)
{
    const ssize_t got = syscall(SYS_pread64, fd, buf, nbytes, offset);
    reads++;
    if (pausing) {
        pausing = false;
        *race = RACE_OPEN;
        for (int i = 0; i < 40 && *race != RACE_WON; i++)
            usleep(1000);
    }
    return got;
}

VISIBLE ssize_t pwrite(int fd, const void *buf, size_t n, off_t offset)
{
    writes++;
    struct flock query = {.l_type = F_RDLCK};
    CHECK(observer < 0 ||
          (syscall(SYS_fcntl, observer, F_OFD_GETLK, &query) == 0 && query.l_type == F_UNLCK));
    if (closed_by_write >= 0) {
        close(closed_by_write);
        closed_by_write = -1;
    }
    return syscall(SYS_pwrite64, fd, buf, n, offset);
}

VISIBLE int fcntl(int fd, int cmd, ...)
{
    va_list arguments;
    va_start(arguments, cmd);
    void *argument = va_arg(arguments, void *);
    va_end(arguments);
    const bool locks = cmd == F_OFD_SETLK || cmd == F_OFD_GETLK;
    lock_calls += locks;
    errno = ENOSYS;
    return locks && refusing ? -1 : (int)syscall(SYS_fcntl, fd, cmd, argument);
}

VISIBLE int nanosleep(const struct timespec *requested_time, struct timespec *remaining)
{
    const int result = (int)syscall(SYS_nanosleep, requested_time, remaining);
    while (time_stands && gettid() != getpid())
        syscall(SYS_nanosleep, &(struct timespec){0, 1000000}, NULL);
    return result;
}

VISIBLE int open(const char *file, int oflag, ...)
{
    va_list arguments;
    va_start(arguments, oflag);
    const mode_t mode = oflag & O_CREAT ? va_arg(arguments, mode_t) : 0;
    va_end(arguments);
    errno = EACCES;
    if (strcmp(file, "table") == 0 && unreadable && (oflag & O_ACCMODE) == O_RDWR)
        return -1;
    return (int)syscall(SYS_openat, AT_FDCWD, file, oflag, mode);
}

VISIBLE int fstatfs(int fildes, struct statfs *buf)
{
    const int result = (int)syscall(SYS_fstatfs, fildes, buf);
    buf->f_type = file_system_type;
    return result;
}

VISIBLE FILE *fopen(const char *filename, const char *modes)
{
    static char text[200];
    FILE *(*real)(const char *, const char *);
    *(void **)&real = dlsym(RTLD_NEXT, "fopen");
    if (mount_options && strstr(filename, "/fdinfo/"))
        snprintf(text, sizeof text, "pos:\t0\nmnt_id:\t7\n");
    else if (mount_options && strstr(filename, "/mountinfo"))
        snprintf(text, sizeof text, "70 1 0:8 / /a rw - nfs a rw,nolock\n7 1 0:9 / /b rw - lustre b %s\n",
                 mount_options);
    else
        return real(filename, modes);
    return fmemopen(text, strlen(text), "r");
}

static void set_column_view(MPI_File file, int column, int piece, int width)
{
    MPI_Datatype run, spaced;
    MPI_Type_contiguous(piece, MPI_INT, &run);
    MPI_Type_create_resized(run, 0, (MPI_Aint)sizeof(int) * piece * width, &spaced);
    MPI_Type_free(&run);
    set_view(file, (MPI_Offset)sizeof(int) * piece * column, MPI_INT, spaced, "native");
}

static MPI_File open_alone(int amode)
{
    MPI_File file;
    OK(MPI_File_open(MPI_COMM_SELF, "table", amode, MPI_INFO_NULL, &file));
    return file;
}

typedef int Write(MPI_File, MPI_Offset, const void *, int, MPI_Datatype, MPI_Status *);

static int write_split(MPI_File file, MPI_Offset at, const void *data, int count, MPI_Datatype type,
                       MPI_Status *status)
{
    OK(MPI_File_write_at_all_begin(file, at, data, count, type));
    return MPI_File_write_at_all_end(file, data, status);
}

/* Writes `value` to ROWS ints of the view, and returns the write calls of this thread. */
static int write_column(Write *form, MPI_File file, int value)
{
    int values[ROWS];
    MPI_Status status;
    for (int i = 0; i < ROWS; i++)
        values[i] = value;
    reads = writes = lock_calls = 0;
    OK(form(file, 0, values, ROWS, MPI_INT, &status));
    CHECK_EQUAL(count_of(&status, MPI_INT), ROWS);
    return writes;
}

/* Each rank writes a column. The first half of the table was there before, and the rest is past the end. */
static int write_table(Write *form, int amode, int piece, int width, const char *key, const char *value)
{
    static int table[ROWS * 100];
    const int old = ROWS * width / 2, cells = (ROWS - piece) * width + world_size * piece;
    MPI_File file = open_world("table", MPI_MODE_CREATE | MPI_MODE_DELETE_ON_CLOSE | amode);
    memset(table, -1, sizeof table);
    OK(MPI_File_write_at(file, 0, table, world_rank == 1 ? old : 0, MPI_INT, MPI_STATUS_IGNORE));
    set_hint(file, key, value);
    set_column_view(file, world_rank, piece, width);
    int calls = write_column(form, file, 1 + world_rank);
    CHECK_EQUAL(read_raw("table", table, sizeof table), cells * sizeof(int));
    for (int i = 0; i < cells; i++) {
        const int column = i / piece % width;
        CHECK_EQUAL(table[i], column < world_size ? 1 + column : -(i < old));
    }
    OK(MPI_File_close(&file));
    MPI_Allreduce(MPI_IN_PLACE, &calls, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    return calls;
}

static int write_usual_table(Write *form, const char *key, const char *value)
{
    return write_table(form, MPI_MODE_WRONLY, 1, WIDTH, key, value);
}

static void columns_take_few_calls(void)
{
    static Write *const forms[] = {MPI_File_write_at, MPI_File_write_at_all, write_split};
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        CHECK(write_table(forms[i], MPI_MODE_RDWR, 1, 20, "none", "1") < FEW);
        CHECK(write_table(forms[i], MPI_MODE_WRONLY, 5, 7, "none", "1") < FEW);
        CHECK(write_usual_table(forms[i], "collective_buffering", "false") < FEW);
        CHECK(write_usual_table(forms[i], "romio_ds_write", "disable") >= ROWS);
        CHECK_EQUAL(reads, 0);
    }
    /* However sparse the columns, one rank goes over them and not all. */
    CHECK_EQUAL(write_table(MPI_File_write_at_all, MPI_MODE_RDWR, 1, 100, "cb_nodes", "1"), 1);
    CHECK_EQUAL(write_usual_table(MPI_File_write_at, "ind_wr_buffer_size", "2000"), 4 * world_size);
}

static void nothing_is_sieved_without_locks_that_hold(void)
{
    static const struct {
        int type;
        const char *options;
        bool refusing, unreadable, sieves;
    } systems[] = {{.refusing = true},
                   {.unreadable = true},
                   {.type = FUSE},
                   {LUSTRE, "rw,localflock,lazystatfs", .sieves = false},
                   {LUSTRE, "rw,flock,lazystatfs", .sieves = true}};
    for (size_t i = 0; i < COUNT_OF(systems); i++) {
        refusing = systems[i].refusing;
        unreadable = systems[i].unreadable && world_rank == 1;
        file_system_type = systems[i].type;
        mount_options = world_rank == 1 || !systems[i].options ? systems[i].options : "rw,flock";
        CHECK_EQUAL(write_usual_table(MPI_File_write_at, "none", "1") < FEW, systems[i].sieves);
        CHECK_EQUAL(write_usual_table(MPI_File_write_at_all, "none", "1") < FEW, systems[i].sieves);
    }
    file_system_type = 0;
    mount_options = NULL;
}

/* Rank 0 sieves. Between its read and its write, a rival writes into a hole. */
typedef struct {
    bool thread;     /* of rank 0; else the rival is rank 1 */
    bool own_handle; /* opened by the rival alone */
    bool sieves, unreadable;
    bool collective, atomic; /* rank 0's write */
} Rival;

static Rival rival;
static MPI_File sieved_file, rival_file;

static void run_sieve(void)
{
    pausing = world_rank == 0;
    write_column(rival.collective ? MPI_File_write_at_all : MPI_File_write_at, sieved_file, 1);
    CHECK(!pausing);
}

static void run_rival(void)
{
    while (*race != RACE_OPEN)
        usleep(200);
    OK(MPI_File_write_at(rival_file, 1, (int[]){2, 2}, rival.sieves ? 2 : 1, MPI_INT, MPI_STATUS_IGNORE));
    *race = RACE_WON;
}

static void run_thread(int thread)
{
    (thread ? run_rival : run_sieve)();
}

static void a_sieve_loses_no_write(Rival how)
{
    int table[CELLS];
    rival = how;
    rival_file = sieved_file = open_world("table", SCRATCH);
    const bool is_rival = world_rank == !rival.thread;
    unreadable = rival.unreadable;
    if (is_rival && rival.own_handle)
        rival_file = open_alone(MPI_MODE_WRONLY);
    unreadable = false;
    if (is_rival && rival.own_handle)
        set_column_view(rival_file, rival.sieves, 1, rival.sieves ? WIDTH : 1);
    set_hint(sieved_file, "cb_nodes", "1");
    OK(MPI_File_set_atomicity(sieved_file, rival.atomic));
    const bool dense = is_rival && !rival.own_handle && !rival.sieves;
    set_column_view(sieved_file, dense || rival.own_handle ? 0 : world_rank, 1, dense ? 1 : WIDTH);
    if (world_rank == 0 && rival.thread)
        test_threads(2, run_thread);
    else if (world_rank == 0 || rival.collective)
        run_sieve();
    else if (is_rival)
        run_rival();
    read_raw("table", table, sizeof table);
    CHECK_EQUAL(table[rival.sieves ? WIDTH + 1 : 1], 2);
    CHECK(table[0] == 1 && table[WIDTH] == 1 && table[CELLS - WIDTH] == 1);
    if (rival_file != sieved_file)
        OK(MPI_File_close(&rival_file));
    OK(MPI_File_close(&sieved_file));
    if (world_rank == 0)
        *race = RACE_NONE;
}

/* Threads of one handle share a view, so a sieve's holes are not theirs, but they share its kernel locks. One
 * that ended its lock on the same bytes would let rank 1 in. */
static void run_thread_that_unlocks(int thread)
{
    if (thread == 0)
        run_sieve();
    while (thread == 1 && *race == RACE_NONE)
        usleep(200);
    if (thread == 1)
        write_column(MPI_File_write_at, sieved_file, 1);
}

static void a_thread_does_not_end_anothers_lock(void)
{
    int table[CELLS];
    rival = (Rival){0};
    rival_file = sieved_file = open_world("table", SCRATCH);
    set_column_view(sieved_file, world_rank, 1, WIDTH);
    if (world_rank == 0)
        test_threads(2, run_thread_that_unlocks);
    else if (world_rank == 1)
        run_rival();
    read_raw("table", table, sizeof table);
    CHECK_EQUAL(table[WIDTH + 1], 2);
    OK(MPI_File_close(&sieved_file));
}

static void plain_writes_take_no_lock_and_stop_sieves_until_a_sync(void)
{
    time_stands = true;
    MPI_File plain = open_alone(SCRATCH), strided = open_alone(MPI_MODE_RDWR);
    set_column_view(strided, 0, 1, WIDTH);
    CHECK_EQUAL(write_column(MPI_File_write_at, strided, 1), 1);
    write_column(MPI_File_write_at, plain, 1);
    write_column(MPI_File_write_at, plain, 1);
    CHECK_EQUAL(lock_calls, 0);
    observer = open("table", O_RDONLY);
    CHECK_EQUAL(write_column(MPI_File_write_at, strided, 1), ROWS);
    close(observer);
    observer = -1;
    OK(MPI_File_sync(plain));
    CHECK_EQUAL(write_column(MPI_File_write_at, strided, 1), 1);
    OK(MPI_File_close(&strided));
    OK(MPI_File_close(&plain));
    time_stands = false;
}

/* Every rank writes, and then waits outside MPI for its turn at a lock on the whole file. */
static void a_plain_write_does_not_keep_the_program_from_its_lock(void)
{
    MPI_File file = open_world("table", SCRATCH);
    const int descriptor = open("table", O_RDWR);
    for (int round = 0; round < 2; round++) {
        OK(MPI_File_write_at(file, world_rank, "x", 1, MPI_CHAR, MPI_STATUS_IGNORE));
        MPI_Barrier(MPI_COMM_WORLD);
        CHECK(fcntl(descriptor, F_SETLKW, &(struct flock){.l_type = F_WRLCK}) == 0);
        CHECK(fcntl(descriptor, F_SETLK, &(struct flock){.l_type = F_UNLCK}) == 0);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    close(descriptor);
    OK(MPI_File_close(&file));
}

/* Rank 0 plays a sieve that is at work until it has seen rank 1's veto, and again when an idle one would have
 * ended. */
static void a_waiting_write_renews_its_veto(void)
{
    MPI_File file = open_world("table", SCRATCH);
    const int descriptor = open("table", O_RDWR);
    CHECK(world_rank != 0 ||
          fcntl(descriptor, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK, .l_len = CELLS}) == 0);
    MPI_Barrier(MPI_COMM_WORLD);
    if (world_rank == 1)
        OK(MPI_File_write_at(file, 0, "x", 1, MPI_CHAR, MPI_STATUS_IGNORE));
    for (int round = 0; world_rank == 0 && round < 2; round++) {
        struct flock query;
        do {
            usleep(round ? 50000 : 1000);
            query = (struct flock){.l_type = F_WRLCK};
            CHECK(fcntl(descriptor, F_OFD_GETLK, &query) == 0);
        } while (query.l_type == F_UNLCK);
    }
    close(descriptor);
    OK(MPI_File_close(&file));
}

static void the_programs_own_lock_stops_no_write(int width, off_t length)
{
    MPI_File file = open_alone(SCRATCH);
    const int descriptor = open("table", O_RDWR), calls = width == 1 ? 1 : ROWS;
    CHECK(fcntl(descriptor, F_SETLK, &(struct flock){.l_type = F_WRLCK, .l_len = length}) == 0);
    set_column_view(file, 0, 1, width);
    CHECK_EQUAL(write_column(MPI_File_write_at, file, 1), calls);
    /* If it ends meanwhile, a sieve may have come between, and the data is written again. */
    closed_by_write = descriptor;
    CHECK_EQUAL(write_column(MPI_File_write_at, file, 1), calls + 1);
    OK(MPI_File_close(&file));
}

int main(void)
{
    static const Rival rivals[] = {{.sieves = false},
                                   {.sieves = true},
                                   {.own_handle = true},
                                   {.own_handle = true, .sieves = true},
                                   {.own_handle = true, .unreadable = true},
                                   {.own_handle = true, .atomic = true},
                                   {.own_handle = true, .thread = true},
                                   {.own_handle = true, .thread = true, .collective = true}};
    MPI_Win window;
    files_start(MPI_THREAD_MULTIPLE);
    CHECK(world_size >= 2 && world_size < WIDTH);
    MPI_Win_allocate_shared(sizeof *race, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &race, &window);
    *race = RACE_NONE;
    MPI_Win_shared_query(window, 0, &(MPI_Aint){0}, &(int){0}, &race);
    columns_take_few_calls();
    nothing_is_sieved_without_locks_that_hold();
    for (size_t i = 0; i < COUNT_OF(rivals); i++)
        a_sieve_loses_no_write(rivals[i]);
    a_thread_does_not_end_anothers_lock();
    a_waiting_write_renews_its_veto();
    a_plain_write_does_not_keep_the_program_from_its_lock();
    if (world_rank == 0) {
        plain_writes_take_no_lock_and_stop_sieves_until_a_sync();
        for (int width = 1; width <= 2; width++) {
            the_programs_own_lock_stops_no_write(width, 0);
            the_programs_own_lock_stops_no_write(width, CELLS * sizeof(int));
        }
    }
    MPI_Win_free(&window);
    return files_finish();
}
