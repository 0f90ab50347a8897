/* Aggregators keep to whole stripes and blocks, and are spread over the nodes. This program's functions stand
 * in for the C library's: they play Lustre and GPFS, and note who writes where. */
#include "tests/io/files.h"

#include <errno.h>
#include <stdarg.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#define VISIBLE __attribute__((visibility("default")))

enum { LUSTRE = 0x0BD00BD0, GPFS = 0x47504653, UNIT = 1 << 16, UNITS = 24, SHIFT = 1000 };

/* Lustre's lov_user_md. */
typedef struct {
    uint32_t magic, pattern;
    uint64_t object[2];
    uint32_t unit;
    uint16_t count, first_target;
} Layout;

static int mounted;
static Layout layout;      /* of the one file; zeroed until it has one */
static int writers[UNITS]; /* a bit for each rank that has written to a unit */
static size_t largest_write;
static bool stalling;

VISIBLE int fstatfs(int fildes, struct statfs *buf)
{
    const int result = (int)syscall(SYS_fstatfs, fildes, buf);
    buf->f_type = mounted;
    buf->f_bsize = mounted == GPFS ? UNIT : 4096;
    return result;
}

VISIBLE int open(const char *file, int oflag, ...)
{
    va_list arguments;
    va_start(arguments, oflag);
    const mode_t mode = oflag & O_CREAT ? va_arg(arguments, mode_t) : 0;
    va_end(arguments);
    if (strcmp(file, "striped") == 0 && (oflag & O_CREAT)) {
        const bool delayed = (oflag & O_NOCTTY) && (oflag & O_ASYNC);
        layout = delayed ? (Layout){0} : (Layout){.magic = 0x0BD10BD0, .unit = UNIT, .count = 2};
    }
    return (int)syscall(SYS_openat, AT_FDCWD, file, oflag, mode);
}

VISIBLE int ioctl(int fd, unsigned long request, ...)
{
    va_list arguments;
    va_start(arguments, request);
    Layout *argument = va_arg(arguments, Layout *);
    va_end(arguments);
    const bool setting = request == _IOW('f', 154, long), getting = request == _IOW('f', 155, long);
    if (!(setting || getting) || mounted != LUSTRE)
        return (int)syscall(SYS_ioctl, fd, request, argument);
    CHECK_EQUAL(argument->magic, 0x0BD10BD0);
    if (getting) {
        CHECK(layout.magic);
        *argument = layout;
        return 0;
    }
    CHECK(argument->unit % UNIT == 0 && argument->first_target == 0xffff);
    errno = layout.magic ? EEXIST : EINVAL;
    if (layout.magic || argument->count > 100)
        return -1;
    layout = *argument;
    layout.unit = layout.unit ? layout.unit : UNIT;
    layout.count = layout.count ? layout.count : 2;
    return 0;
}

VISIBLE ssize_t pwrite(int fd, const void *buf, size_t n, off_t offset)
{
    for (off_t unit = offset / UNIT; unit <= (offset + (off_t)n - 1) / UNIT && unit < UNITS; unit++)
        writers[unit] |= 1 << world_rank;
    largest_write = n > largest_write ? n : largest_write;
    return syscall(SYS_pwrite64, fd, buf, n, offset);
}

VISIBLE ssize_t pread(int fd, void *buf, size_t nbytes, off_t offset)
{
    while (stalling && rmdir("served") != 0)
        usleep(1000);
    stalling = false;
    return syscall(SYS_pread64, fd, buf, nbytes, offset);
}

/* `hints` has keys and values, and then NULL. */
static MPI_File open_hinted(int type, const char *name, const char *const *hints)
{
    MPI_Info info;
    MPI_File file;
    MPI_Info_create(&info);
    for (; *hints; hints += 2)
        MPI_Info_set(info, hints[0], hints[1]);
    mounted = type;
    OK(MPI_File_open(MPI_COMM_WORLD, name, SCRATCH, info, &file));
    MPI_Info_free(&info);
    return file;
}

/* 0 if it is not reported. */
static long hint_of(MPI_File file, const char *key)
{
    MPI_Info info;
    char text[32] = "0";
    OK(MPI_File_get_info(file, &info));
    MPI_Info_get_string(info, key, &(int){sizeof text}, text, &(int){0});
    MPI_Info_free(&info);
    return strtol(text, NULL, 10);
}

/* The ranks write `turns` pieces each, in turn, and read them back. Fills in `writers`, and returns all of
 * its bits, or 0 if a unit had several writers. */
static int write_in_turn(MPI_File file, int piece, int turns)
{
    static char data[UNITS * UNIT], back[UNITS * UNIT];
    MPI_Datatype type;
    MPI_Type_create_subarray(1, (int[]){piece * world_size}, &piece, (int[]){piece * world_rank}, MPI_ORDER_C,
                             MPI_BYTE, &type);
    set_view(file, SHIFT, MPI_BYTE, type, "native");
    for (int i = 0; i < piece * turns; i++)
        data[i] = (char)((i / piece * piece * world_size + world_rank * piece + i % piece) % 251);
    memset(writers, 0, sizeof writers);
    largest_write = 0;
    OK(MPI_File_write_all(file, data, piece * turns, MPI_BYTE, MPI_STATUS_IGNORE));
    const int size = piece * turns * world_size;
    CHECK_EQUAL(read_raw("striped", back, sizeof back), SHIFT + size);
    for (int i = 0; i < size; i++)
        CHECK_EQUAL(back[SHIFT + i], (char)(i % 251));
    OK(MPI_File_read_at_all(file, 0, back, piece * turns, MPI_BYTE, MPI_STATUS_IGNORE));
    CHECK(memcmp(data, back, (size_t)piece * turns) == 0);
    OK(MPI_File_set_size(file, 0));
    MPI_Allreduce(MPI_IN_PLACE, writers, UNITS, MPI_INT, MPI_BOR, MPI_COMM_WORLD);
    int all = 0;
    for (int unit = 0; unit < UNITS; unit++) {
        if (writers[unit] & (writers[unit] - 1))
            return 0;
        all |= writers[unit];
    }
    return all;
}

static void no_two_ranks_share_a_unit(MPI_File file)
{
    CHECK_EQUAL(hint_of(file, "striping_unit"), UNIT);
    CHECK(write_in_turn(file, 100, 500));
    CHECK(write_in_turn(file, 50000, 6)); /* large pieces */
    CHECK(write_in_turn(file, 30000, 1)); /* neighbours, which do not interleave */
    set_hint(file, "cb_buffer_size", "150000");
    CHECK(write_in_turn(file, 50000, 6));
    set_hint(file, "cb_buffer_size", "10000");
    CHECK(write_in_turn(file, 1000, 100));
    CHECK(largest_write <= 10000);
    set_hint(file, "romio_cb_write", "disable");
    CHECK(!write_in_turn(file, 50000, 2));
    OK(MPI_File_close(&file));
}

static void a_local_disk_takes_large_pieces_from_all(void)
{
    MPI_File file = open_hinted(0, "striped", (const char *[]){NULL});
    CHECK_EQUAL(hint_of(file, "striping_unit"), 0);
    set_hint(file, "cb_nodes", "1");
    CHECK(!write_in_turn(file, 50000, 2));
    set_hint(file, "romio_cb_write", "enable");
    CHECK_EQUAL(write_in_turn(file, 50000, 2), 1);
    OK(MPI_File_close(&file));
}

static void hints_stripe_a_new_file(const char *unit, const char *count, long wanted_unit, long wanted_count)
{
    MPI_File file = open_hinted(LUSTRE, "striped",
                                (const char *[]){"striping_unit", unit, "striping_factor", count, NULL});
    CHECK_EQUAL(hint_of(file, "striping_unit"), wanted_unit);
    CHECK_EQUAL(hint_of(file, "striping_factor"), wanted_count);
    OK(MPI_File_close(&file));
}

static void a_target_has_one_writer(void)
{
    MPI_File file = open_hinted(LUSTRE, "striped", (const char *[]){"striping_factor", "3", NULL});
    CHECK_EQUAL(hint_of(file, "cb_nodes"), 3);
    CHECK_EQUAL(__builtin_popcount(write_in_turn(file, 50000, 6)), 3);
    for (int unit = 3; unit < UNITS && writers[unit]; unit++)
        CHECK_EQUAL(writers[unit], writers[unit - 3]);
    OK(MPI_File_close(&file));
}

static void each_node_gets_an_aggregator(void)
{
    MPI_Comm node;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    int own = 1 << world_rank, nodes;
    MPI_Allreduce(MPI_IN_PLACE, &own, 1, MPI_INT, MPI_BOR, node);
    MPI_Allreduce(&(int){__builtin_ctz(own) == world_rank}, &nodes, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    MPI_File file =
        open_hinted(GPFS, "striped", (const char *[]){"cb_nodes", (char[]){'0' + nodes, 0}, NULL});
    CHECK_EQUAL(__builtin_popcount(write_in_turn(file, 50000, 6) & own), 1);
    OK(MPI_File_close(&file));
    MPI_Comm_free(&node);
}

/* Ranks 0 and 2 aggregate. Rank 2 stalls in the read of its own first window, before it has ordered from rank
 * 0's second. Rank 3 reads only from that one. */
static void a_late_rank_holds_up_no_other(void)
{
    char data[192] = {0};
    MPI_File file = open_hinted(0, "late", (const char *[]){"cb_nodes", "2", "cb_buffer_size", "64", NULL});
    OK(MPI_File_set_size(file, sizeof data));
    set_hint(file, "romio_cb_read", "enable");
    stalling = world_rank == 2;
    OK(MPI_File_read_at_all(file, world_rank == 3 ? 128 : 0, data, (int[]){0, 0, 192, 64}[world_rank],
                            MPI_BYTE, MPI_STATUS_IGNORE));
    CHECK(!stalling && (world_rank != 3 || mkdir("served", 0700) == 0));
    OK(MPI_File_close(&file));
}

int main(void)
{
    files_start(MPI_THREAD_SINGLE);
    CHECK_EQUAL(world_size, 4);
    no_two_ranks_share_a_unit(open_hinted(LUSTRE, "striped", (const char *[]){NULL}));
    no_two_ranks_share_a_unit(open_hinted(GPFS, "striped", (const char *[]){NULL}));
    no_two_ranks_share_a_unit(
        open_hinted(0, "Lustre:striped", (const char *[]){"striping_unit", "65536", NULL}));
    a_local_disk_takes_large_pieces_from_all();
    hints_stripe_a_new_file("100000", "7", 2 * UNIT, 7);
    hints_stripe_a_new_file("131072", "500", UNIT, 2); /* refused */
    hints_stripe_a_new_file("-1", "many", UNIT, 2);
    a_target_has_one_writer();
    each_node_gets_an_aggregator();
    if (!getenv("STRAND_SIMULATED_NODES")) /* a network may keep a message while its sender stalls */
        a_late_rank_holds_up_no_other();
    return files_finish();
}
