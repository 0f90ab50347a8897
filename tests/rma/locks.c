/* Locks neither deadlock nor starve in programs that take them in a safe order. The pauses only make the
 * troublesome order of requests likely. */
#include "tests/rma/windows.h"

#include <pthread.h>

enum { RANKS = 4, PAUSE_MICROSECONDS = 50000 };

static Window window;

static void put(int rank, int value)
{
    MPI_Put(&value, 1, MPI_INT, rank, window.starts[rank], 1, MPI_INT, window.win);
    MPI_Win_flush(rank, window.win);
}

static int get(int rank)
{
    int value = -1;
    MPI_Get(&value, 1, MPI_INT, rank, window.starts[rank], 1, MPI_INT, window.win);
    MPI_Win_flush(rank, window.win);
    return value;
}

static void put_alone(int rank, int value)
{
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, window.win);
    put(rank, value);
    MPI_Win_unlock(rank, window.win);
}

/* Ranks 0 and 1 read each other while a writer waits for each. */
static void readers_of_all_pass_writers(int value)
{
    if (world_rank < 2)
        MPI_Win_lock_all(0, window.win);
    MPI_Barrier(MPI_COMM_WORLD);
    if (world_rank < 2) {
        usleep(PAUSE_MICROSECONDS);
        get(!world_rank);
        CHECK_EQUAL(get(world_rank), value - 1);
        MPI_Win_unlock_all(window.win);
    } else {
        put_alone(world_rank - 2, value);
    }
    MPI_Barrier(MPI_COMM_WORLD);
}

/* The readers' epochs overlap, so the lock is never free unless they hold back. */
static void readers_of_all_let_a_writer_in(int value)
{
    for (bool seen = world_rank == 0; !seen;) {
        MPI_Win_lock_all(0, window.win);
        seen = get(0) == value;
        usleep(1000);
        MPI_Win_unlock_all(window.win);
    }
    if (world_rank == 0) {
        usleep(PAUSE_MICROSECONDS);
        put_alone(0, value);
    }
    MPI_Barrier(MPI_COMM_WORLD);
}

static void *lock_last_rank(void *unused)
{
    MPI_Win_lock(MPI_LOCK_SHARED, RANKS - 1, 0, window.win);
    MPI_Win_unlock(RANKS - 1, window.win);
    return unused;
}

/* Ranks 0 and 1 both lock 1 and then 2, and another thread's lock comes between those of rank 0. */
static void a_thread_locks_in_order(int value)
{
    if (world_rank == 1)
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, window.win);
    MPI_Barrier(MPI_COMM_WORLD);
    if (world_rank == 0) {
        pthread_t other;
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, window.win);
        CHECK(!pthread_create(&other, NULL, lock_last_rank, NULL) && !pthread_join(other, NULL));
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 2, 0, window.win);
        CHECK_EQUAL(get(2), value);
        MPI_Win_unlock(2, window.win);
    } else if (world_rank == 1) {
        usleep(PAUSE_MICROSECONDS);
        put_alone(2, value);
    }
    if (world_rank < 2)
        MPI_Win_unlock(1, window.win);
    MPI_Barrier(MPI_COMM_WORLD);
}

/* Rank 2 locks ranks 0 and 1 in that order, while rank 3 reads them in the other. */
static void a_reader_of_all_goes_against_a_writer(int value)
{
    if (world_rank == 3) {
        MPI_Win_lock_all(0, window.win);
        CHECK(get(1) != value);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (world_rank == 3) {
        usleep(PAUSE_MICROSECONDS);
        CHECK(get(0) != value);
        MPI_Win_unlock_all(window.win);
    } else if (world_rank == 2) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window.win);
        put(0, value);
        put_alone(1, value);
        MPI_Win_unlock(0, window.win);
    }
    MPI_Barrier(MPI_COMM_WORLD);
}

/* Rank 2 waits for rank 1's shared lock on rank 0, rank 3 for all locks, and only then rank 1 for its next.
 */
static void a_holder_passes_a_reader_of_all(int value)
{
    MPI_Win_lock_all(0, window.win); /* so that no rank is admitted as a writer yet */
    MPI_Win_unlock_all(window.win);
    MPI_Barrier(MPI_COMM_WORLD);
    if (world_rank == 1) {
        MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window.win);
        get(0);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (world_rank == 1) {
        usleep(2 * PAUSE_MICROSECONDS);
        put_alone(1, value);
        MPI_Win_unlock(0, window.win);
    } else if (world_rank == 2) {
        put_alone(0, value);
    } else if (world_rank == 3) {
        usleep(PAUSE_MICROSECONDS);
        MPI_Win_lock_all(0, window.win);
        MPI_Win_unlock_all(window.win);
    }
    MPI_Barrier(MPI_COMM_WORLD);
}

/* Every rank changes between the two roles. A writer leaves an odd value only while it has the lock. */
static void readers_of_all_exclude_writers(void)
{
    for (int turn = 0; turn < 40; turn++) {
        const int rank = turn % RANKS;
        if ((turn + world_rank) % 3) {
            MPI_Win_lock_all(0, window.win);
            CHECK_EQUAL(get(rank) % 2, 0);
            MPI_Win_unlock_all(window.win);
        } else {
            MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, window.win);
            put(rank, 1);
            put(rank, 2);
            MPI_Win_unlock(rank, window.win);
        }
    }
    MPI_Barrier(MPI_COMM_WORLD);
}

int main(void)
{
    test_start(MPI_THREAD_MULTIPLE);
    CHECK_EQUAL(world_size, RANKS);
    static const Kind kinds[] = {ALLOCATED, CREATED, DYNAMIC};
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++) {
        window = window_open(kinds[i], sizeof(int));
        readers_of_all_pass_writers(1);
        readers_of_all_pass_writers(2); /* a window that has had an exclusive lock takes another way */
        a_thread_locks_in_order(3);
        a_reader_of_all_goes_against_a_writer(4);
        a_holder_passes_a_reader_of_all(5);
        window_close(&window);
        window = window_open(kinds[i], sizeof(int));
        readers_of_all_let_a_writer_in(1);
        readers_of_all_let_a_writer_in(2);
        readers_of_all_exclude_writers();
        window_close(&window);
    }
    return test_finish();
}
