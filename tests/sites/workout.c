/* Uses every kind of shared memory between two ranks, twice. Each is first needed while its owner is outside
 * MPI, where a call allows that. Arguments are "before=STATE" and "between=STATE", for a state of the process
 * that begins before MPI_Init or between the rounds, and "unhelped" where no thread can be counted on. */
#include "tests/p2p/pattern.h"
#include "tests/support/seccomp.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

enum { EAGER = 30000, BURST = 40, WORDS = 1 << 15 };

static int other;
static bool unhelped;

/* Root could look into the process all the same. */
static void become_undumpable(void)
{
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {{0}};
    CHECK_EQUAL(syscall(SYS_capset, &(struct __user_cap_header_struct){_LINUX_CAPABILITY_VERSION_3, 0}, none),
                0);
    CHECK_EQUAL(prctl(PR_SET_DUMPABLE, 0), 0);
}

static void enter_states(char **arguments, const char *when)
{
    for (; *arguments; arguments++) {
        if (strncmp(*arguments, when, strlen(when)) != 0)
            continue;
        if (strcmp(*arguments + strlen(when), "undumpable") == 0)
            become_undumpable();
        else
            CHECK(deny_cross_copies(ENOSYS));
    }
}

/* Rank 1 stays outside MPI until rank 0 has come here. */
static void meet_outside(void)
{
    if (world_rank == 0)
        CHECK_EQUAL(close(open("met", O_CREAT | O_WRONLY, 0600)), 0);
    while (world_rank == 1 && unlink("met") != 0)
        usleep(1000);
}

/* Later rounds reach further into the sender's memory. */
static void send_burst(int round)
{
    unsigned char *data = world_rank == 0 ? pattern_new(round, EAGER) : test_alloc(EAGER);
    for (int i = 0; world_rank == 0 && i < BURST * round; i++)
        MPI_Send(data, EAGER, MPI_BYTE, other, 0, MPI_COMM_WORLD);
    meet_outside();
    for (int i = 0; world_rank == 1 && i < BURST * round; i++) {
        MPI_Recv(data, EAGER, MPI_BYTE, other, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        CHECK(pattern_holds(data, round, EAGER));
    }
    free(data);
}

static void exchange(int size)
{
    unsigned char *data = pattern_new(world_rank, size);
    MPI_Sendrecv_replace(data, size, MPI_BYTE, other, 0, other, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    CHECK(pattern_holds(data, other, size));
    free(data);
}

static void reduce_on_node(void)
{
    MPI_Comm node;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    for (int i = 0; i < 20; i++) {
        int sum = world_rank + 1;
        MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, node);
        CHECK_EQUAL(sum, 3);
    }
    MPI_Comm_free(&node);
}

static void share_window(void)
{
    int *own, *theirs, unit;
    MPI_Aint size;
    MPI_Win win;
    MPI_Win_allocate_shared(sizeof *own, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &own, &win);
    MPI_Win_shared_query(win, other, &size, &unit, &theirs);
    *own = world_rank + 1;
    MPI_Win_fence(0, win);
    CHECK_EQUAL(*theirs, other + 1);
    MPI_Win_free(&win);
}

static void accumulate(MPI_Win win, int round)
{
    static int words[WORDS];
    if (world_rank == 0) {
        for (int i = 0; i < WORDS; i++)
            words[i] = i;
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, other, 0, win);
        MPI_Accumulate(words, WORDS, MPI_INT, other, 0, WORDS, MPI_INT, MPI_SUM, win);
        MPI_Win_flush(other, win);
        MPI_Get(words, WORDS, MPI_INT, other, 0, WORDS, MPI_INT, win);
        MPI_Win_unlock(other, win);
        for (int i = 0; i < WORDS; i++)
            CHECK_EQUAL(words[i], i * round);
    }
    if (!unhelped)
        meet_outside();
    MPI_Barrier(MPI_COMM_WORLD);
}

int main(int argc, char **argv)
{
    static int exposed[WORDS];
    MPI_Win win = MPI_WIN_NULL;
    unhelped = strcmp(argv[argc - 1], "unhelped") == 0;
    enter_states(argv, "before=");
    test_start(MPI_THREAD_SINGLE);
    other = 1 - world_rank;
    for (int round = 1; round <= 2; round++) {
        send_burst(round);
        exchange(100000);
        exchange(1 << 20);
        reduce_on_node();
        share_window();
        if (round == 1)
            MPI_Win_create(exposed, sizeof exposed, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
        accumulate(win, round);
        if (round == 1)
            enter_states(argv, "between=");
        MPI_Barrier(MPI_COMM_WORLD);
    }
    MPI_Win_free(&win);
    return test_finish();
}
