/* The kernel starts to deny cross-memory copies at the Nth call, for every N that an epoch reaches. Each
 * element of the window is still updated exactly once, and fetched with its old value. */
#include "endpoints/transport/shm/arena.h"
#include "endpoints/transport/shm/cross_copy.h"
#include "tests/support/test.h"

#include <errno.h>
#include <limits.h>
#include <sys/syscall.h>

enum { WORDS = 80000, SHORT_RUNS = 300, SMALL = 40, OLD = 1000 };

static int calls_left = INT_MAX;
static int exposed[WORDS], expected[WORDS], operand[WORDS], fetched[WORDS];

static ssize_t copy(long call, pid_t pid, const struct iovec *here, unsigned long count_here,
                    const struct iovec *there, unsigned long count_there)
{
    if (calls_left-- > 0)
        return syscall(call, pid, here, count_here, there, count_there, 0UL);
    errno = EPERM;
    return -1;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
ssize_t process_vm_readv(pid_t pid, const struct iovec *here, unsigned long count_here,
                         const struct iovec *there, unsigned long count_there, UNUSED unsigned long flags)
{
    return copy(SYS_process_vm_readv, pid, here, count_here, there, count_there);
}

ssize_t process_vm_writev(pid_t pid, const struct iovec *here, unsigned long count_here,
                          const struct iovec *there, unsigned long count_there, UNUSED unsigned long flags)
{
    return copy(SYS_process_vm_writev, pid, here, count_here, there, count_there);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

typedef enum { PUT, GET, ACCUMULATE, FETCH, SMALL_ONES, KINDS } Kind;

/* With gaps, it has more short runs than one call takes, and then a long one that keeps it from counting as
 * scattered. */
typedef struct {
    MPI_Datatype type;
    int count, words;
    bool gaps;
} Places;

static int place_of(const Places *layout, int word)
{
    return !layout->gaps ? word : word < SHORT_RUNS ? 2 * word : SHORT_RUNS + word;
}

static void access_target(Kind kind, const Places *layout, MPI_Win win)
{
    const int words = layout->words;
    MPI_Request request = MPI_REQUEST_NULL;
    if (kind == PUT)
        MPI_Put(operand, words, MPI_INT, 1, 0, layout->count, layout->type, win);
    if (kind == GET)
        MPI_Rget(fetched, words, MPI_INT, 1, 0, layout->count, layout->type, win, &request);
    if (kind == ACCUMULATE)
        MPI_Accumulate(operand, words, MPI_INT, 1, 0, layout->count, layout->type, MPI_SUM, win);
    if (kind == FETCH)
        MPI_Get_accumulate(operand, words, MPI_INT, fetched, words, MPI_INT, 1, 0, layout->count,
                           layout->type, MPI_SUM, win);
    for (int i = 0; kind == SMALL_ONES && i < SMALL; i++)
        MPI_Accumulate(&operand[i], 1, MPI_INT, 1, place_of(layout, i), 1, MPI_INT, MPI_SUM, win);
    MPI_Wait(&request, MPI_STATUS_IGNORE); // NOLINT(clang-analyzer-optin.mpi.MPI-Checker)
}

static void allow_copies(int calls)
{
    Peer *peer = peer_get(1 - world_rank);
    calls_left = INT_MAX;
    ((ShmPeer *)peer->state)->copy_pid = 0;
    CHECK(peer_can_copy(peer));
    calls_left = calls;
}

/* Returns whether a call was denied. */
static bool run_epoch(Kind kind, const Places *layout, int calls, MPI_Win win)
{
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, world_rank, 0, win);
    for (int i = 0; i < WORDS; i++) {
        exposed[i] = expected[i] = OLD + i;
        operand[i] = 3 * i + 1;
        fetched[i] = 0;
    }
    MPI_Win_unlock(world_rank, win);
    MPI_Barrier(MPI_COMM_WORLD);
    bool denied = false;
    if (world_rank == 0) {
        allow_copies(calls);
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, win);
        access_target(kind, layout, win);
        MPI_Win_unlock(1, win);
        denied = calls_left < 0;
        CHECK(calls_left >= -1); /* a denial is remembered */
        for (int i = 0; (kind == GET || kind == FETCH) && i < layout->words; i++)
            CHECK_EQUAL(fetched[i], OLD + place_of(layout, i));
    }
    MPI_Bcast(&denied, 1, MPI_C_BOOL, 0, MPI_COMM_WORLD);
    for (int i = 0; world_rank == 1 && kind != GET && i < (kind == SMALL_ONES ? SMALL : layout->words); i++)
        expected[place_of(layout, i)] = operand[i] + (kind == PUT ? 0 : OLD + place_of(layout, i));
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, world_rank, 0, win);
    CHECK(memcmp(exposed, expected, sizeof exposed) == 0);
    MPI_Win_unlock(world_rank, win);
    return denied;
}

static Places layout_with_gaps(void)
{
    int lengths[SHORT_RUNS + 1], places[SHORT_RUNS + 1];
    Places layout = {.count = 1, .words = WORDS - SHORT_RUNS, .gaps = true};
    for (int i = 0; i <= SHORT_RUNS; i++) {
        lengths[i] = i < SHORT_RUNS ? 1 : layout.words - SHORT_RUNS;
        places[i] = 2 * i;
    }
    MPI_Type_indexed(SHORT_RUNS + 1, lengths, places, MPI_INT, &layout.type);
    MPI_Type_commit(&layout.type);
    return layout;
}

/* The window has its locks in shared memory, and first meets its target after the denial. */
static void check_late_target(MPI_Win win)
{
    allow_copies(0);
    CHECK_EQUAL(peer_copy(peer_get(1 - world_rank), fetched, (uintptr_t)exposed, 1, false), RESULT_FAILED);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1 - world_rank, 0, win);
    MPI_Put(&(int){OLD}, 1, MPI_INT, 1 - world_rank, 0, 1, MPI_INT, win);
    MPI_Win_unlock(1 - world_rank, win);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, world_rank, 0, win);
    CHECK_EQUAL(exposed[0], OLD);
    MPI_Win_unlock(world_rank, win);
    allow_copies(INT_MAX);
}

int main(void)
{
    test_start(MPI_THREAD_SINGLE);
    bool possible = peer_can_copy(peer_get(1 - world_rank));
    MPI_Allreduce(MPI_IN_PLACE, &possible, 1, MPI_C_BOOL, MPI_LAND, MPI_COMM_WORLD);
    if (!possible)
        return test_finish() + TEST_SKIPPED;
    MPI_Win win;
    MPI_Win_create(exposed, sizeof exposed, sizeof *exposed, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    check_late_target(win);
    MPI_Win_free(&win);

    MPI_Win_create(exposed, sizeof exposed, sizeof *exposed, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    Places layouts[] = {{MPI_INT, WORDS, WORDS, false}, layout_with_gaps()};
    for (size_t i = 0; i < COUNT_OF(layouts); i++) {
        for (Kind kind = PUT; kind < KINDS; kind++) {
            int calls = 0;
            while (run_epoch(kind, &layouts[i], calls, win))
                calls++;
            CHECK(calls > 0);
        }
    }
    MPI_Type_free(&layouts[1].type);
    MPI_Win_free(&win);
    return test_finish();
}
