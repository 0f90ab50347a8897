/* Once a process of another job has disconnected and ended, its mappings and descriptors are closed.
 * While it lives they take descriptors, so meeting it raises the soft limit on those. */
#include "tests/endpoints/mappings.h"
#include "tests/p2p/pattern.h"
#include "tests/support/descriptors.h"

#include <sys/resource.h>

enum { ROUNDS = 3, CHILDREN = 2, THREADS = 2, SIZE = 20000, LOOKS_MOST = 2000 };

static MPI_Comm inter;

static void exchange(int thread)
{
    int others;
    MPI_Comm_remote_size(inter, &others);
    unsigned char *out = pattern_new(thread, SIZE), *in = test_alloc(SIZE);
    for (int rank = 0; rank < others; rank++) {
        MPI_Sendrecv(out, SIZE, MPI_BYTE, rank, thread, in, SIZE, MPI_BYTE, rank, thread, inter,
                     MPI_STATUS_IGNORE);
        CHECK(pattern_holds(in, thread, SIZE));
    }
    free(out);
    free(in);
}

/* The library tidies while the program polls or waits. */
static void poll_until_down_to(int files, int descriptors)
{
    for (int looks = 0; mappings_read().files > files || test_count_descriptors() > descriptors; looks++) {
        CHECK(looks < LOOKS_MOST);
        MPI_Iprobe(0, 0, MPI_COMM_SELF, &(int){0}, MPI_STATUS_IGNORE);
        usleep(10000);
    }
}

/* The first spawn opens descriptors that stay, so their count is taken after it. */
static void spawn_in_rounds(const char *program)
{
    MPI_Sendrecv(NULL, 0, MPI_BYTE, 0, 0, NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    const int files = mappings_read().files;
    for (int round = 0, descriptors = INT32_MAX; round < ROUNDS; round++) {
        MPI_Comm_spawn(program, MPI_ARGV_NULL, CHILDREN, MPI_INFO_NULL, 0, MPI_COMM_SELF, &inter,
                       MPI_ERRCODES_IGNORE);
        test_threads(THREADS, exchange);
        CHECK(mappings_read().files >= files + CHILDREN);
        MPI_Comm_disconnect(&inter);
        poll_until_down_to(files, descriptors);
        if (round == 0)
            descriptors = test_count_descriptors() + WATCHER_DESCRIPTORS;
    }
}

static struct rlimit descriptor_limit(void)
{
    struct rlimit limit;
    CHECK_EQUAL(getrlimit(RLIMIT_NOFILE, &limit), 0);
    return limit;
}

int main(int argc, char **argv)
{
    CHECK_EQUAL(argc, 1);
    test_start(MPI_THREAD_MULTIPLE);
    MPI_Comm_get_parent(&inter);
    if (inter == MPI_COMM_NULL) {
        const rlim_t hard = descriptor_limit().rlim_max;
        CHECK_EQUAL(setrlimit(RLIMIT_NOFILE, &(struct rlimit){hard / 2, hard}), 0);
        spawn_in_rounds(argv[0]);
        CHECK(descriptor_limit().rlim_cur == hard);
    } else {
        test_threads(THREADS, exchange);
        MPI_Comm_disconnect(&inter);
    }
    return test_finish();
}
