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
        window_close(&window);
        window = window_open(kinds[i], sizeof(int));
        readers_of_all_let_a_writer_in(1);
        readers_of_all_let_a_writer_in(2);
        window_close(&window);
    }
    return test_finish();
}
