/* Neither the requests ahead of it nor epochs that always overlap keep a request for a lock out. With an
 * argument it runs below MPI_THREAD_MULTIPLE, where locks by packet are lazy. The pauses only make the
 * troublesome order of requests likely. */
#include "tests/rma/windows.h"

enum { RANKS = 3, PAUSE_MICROSECONDS = 20000, EPOCH_MICROSECONDS = 2000, LOCK_ALL = -1 };

static Window window;

static void open_epoch(int type, int rank)
{
    if (type == LOCK_ALL)
        MPI_Win_lock_all(0, window.win);
    else
        MPI_Win_lock(type, rank, 0, window.win);
}

static void close_epoch(int type, int rank)
{
    if (type == LOCK_ALL)
        MPI_Win_unlock_all(window.win);
    else
        MPI_Win_unlock(rank, window.win);
}

static int get_from(const Window *from, int rank)
{
    int value = -1;
    MPI_Request request;
    MPI_Rget(&value, 1, MPI_INT, rank, from->starts[rank], 1, MPI_INT, from->win, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    return value;
}

static int get(int rank)
{
    return get_from(&window, rank);
}

static void put_alone(int rank, int value)
{
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, window.win);
    MPI_Put(&value, 1, MPI_INT, rank, window.starts[rank], 1, MPI_INT, window.win);
    MPI_Win_unlock(rank, window.win);
}

static void tell(int rank)
{
    MPI_Send(NULL, 0, MPI_BYTE, rank, 0, MPI_COMM_WORLD);
}

static void hear(int rank)
{
    MPI_Recv(NULL, 0, MPI_BYTE, rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

/* Rank 0 keeps its lock until rank 1 has had one, which comes after rank 2's and does not conflict with it.
 */
static void a_holder_waits_for_a_newcomer(int type, int held, int waiting_type)
{
    if (world_rank == 0) {
        open_epoch(type, held);
        get(held);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (world_rank == 0) {
        hear(1);
        close_epoch(type, held);
    } else {
        usleep(world_rank == 1 ? PAUSE_MICROSECONDS : 0);
        const int own_type = world_rank == 1 ? type : waiting_type;
        open_epoch(own_type, 0);
        CHECK(get(0) >= 0);
        close_epoch(own_type, 0);
        if (world_rank == 1)
            tell(0);
    }
    MPI_Barrier(MPI_COMM_WORLD);
}

/* What a writer does between its lock and its unlock. The last two differ only if the lock is lazy. */
typedef enum { WRITER_UNLOCKS, WRITER_FLUSHES_LOCALLY, WRITER_RECEIVES, WRITERS } Writer;

/* Rank 0 keeps a shared lock until rank 1 has had an epoch on all, for which rank 2's request is no obstacle.
 * That epoch outlasts the shared lock, and rank 2 stays out until it ends. */
static void a_reader_of_all_passes_a_waiting_writer(int target, Writer writer)
{
    static int value = 100;
    value++;
    if (world_rank == 0) {
        MPI_Win_lock(MPI_LOCK_SHARED, target, 0, window.win);
        get(target);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (world_rank == 0) {
        hear(1);
        MPI_Win_unlock(target, window.win);
        tell(1);
        tell(2);
    } else if (world_rank == 1) {
        usleep(PAUSE_MICROSECONDS);
        MPI_Win_lock_all(0, window.win);
        tell(0);
        hear(0);
        usleep(EPOCH_MICROSECONDS);
        CHECK(get(target) != value);
        MPI_Win_unlock_all(window.win);
    } else {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, window.win);
        MPI_Put(&value, 1, MPI_INT, target, window.starts[target], 1, MPI_INT, window.win);
        if (writer == WRITER_FLUSHES_LOCALLY)
            MPI_Win_flush_local(target, window.win);
        if (writer != WRITER_UNLOCKS)
            hear(0);
        MPI_Win_unlock(target, window.win);
        if (writer == WRITER_UNLOCKS)
            hear(0);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_lock(MPI_LOCK_SHARED, target, 0, window.win);
    CHECK_EQUAL(get(target), value);
    MPI_Win_unlock(target, window.win);
    MPI_Barrier(MPI_COMM_WORLD);
}

/* Rank 1 tries to pass rank 2's request, but has to wait for rank 0's exclusive lock, which waits for rank 2.
 */
static void a_writer_that_gave_way_goes_on(int value)
{
    if (world_rank == 0) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, window.win);
        MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window.win);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (world_rank == 0) {
        usleep(2 * PAUSE_MICROSECONDS);
        MPI_Win_unlock(0, window.win);
        hear(2);
        MPI_Win_unlock(1, window.win);
    } else if (world_rank == 1) {
        usleep(PAUSE_MICROSECONDS / 2);
        MPI_Win_lock_all(0, window.win);
        CHECK_EQUAL(get(0), value);
        MPI_Win_unlock_all(window.win);
    } else {
        put_alone(0, value);
        tell(0);
    }
    MPI_Barrier(MPI_COMM_WORLD);
}

static void a_writer_locks_downwards(int value)
{
    if (world_rank == 0) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 2, 0, window.win);
        get(2);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (world_rank == 0) {
        usleep(PAUSE_MICROSECONDS);
        put_alone(1, value);
        MPI_Win_unlock(2, window.win);
    } else if (world_rank == 1) {
        MPI_Win_lock_all(0, window.win);
        CHECK_EQUAL(get(1), value);
        MPI_Win_unlock_all(window.win);
    }
    MPI_Barrier(MPI_COMM_WORLD);
}

/* Ranks 0 and 1 lock two windows in the same order, but rank 1 uses them in the other. */
static void windows_are_locked_in_order(void)
{
    Window second = window_open(window.kind, sizeof(int));
    if (world_rank == 0) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 2, 0, window.win);
        get(2);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (world_rank == 0)
        usleep(PAUSE_MICROSECONDS);
    else if (world_rank == 1)
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 2, 0, window.win);
    if (world_rank < 2) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 2, 0, second.win);
        CHECK_EQUAL(get_from(&second, 2), 0);
        get(2);
        MPI_Win_unlock(2, second.win);
        MPI_Win_unlock(2, window.win);
    }
    window_close(&second);
}

static _Atomic int epochs_begun;
static _Atomic bool stopped;

/* Each epoch lasts until the other thread has begun its next, or long enough to know that it is held back. */
static void write_in_overlapping_epochs(int thread)
{
    while (!stopped) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, thread, 0, window.win);
        const int begun = ++epochs_begun;
        if (begun == 2)
            tell(1);
        int told = 0;
        MPI_Iprobe(1, 0, MPI_COMM_WORLD, &told, MPI_STATUS_IGNORE);
        if (told)
            stopped = true;
        for (int i = 0; i < 10 && epochs_begun == begun; i++)
            usleep(EPOCH_MICROSECONDS);
        usleep(EPOCH_MICROSECONDS);
        MPI_Win_unlock(thread, window.win);
    }
}

static void writers_let_a_reader_of_all_in(void)
{
    if (world_rank == 0) {
        epochs_begun = 0;
        stopped = false;
        test_threads(2, write_in_overlapping_epochs);
        hear(1);
    } else if (world_rank == 1) {
        hear(0);
        MPI_Win_lock_all(0, window.win);
        MPI_Win_unlock_all(window.win);
        tell(0);
    }
    MPI_Barrier(MPI_COMM_WORLD);
}

/* One thread waits for the lock of rank 1, which that rank keeps until the other has flushed all. */
static void flush_all_beside_a_waiting_thread(int thread)
{
    if (thread == 0) {
        put_alone(1, 7);
        return;
    }
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 2, 0, window.win);
    usleep(PAUSE_MICROSECONDS);
    MPI_Win_flush_all(window.win);
    MPI_Win_unlock(2, window.win);
    tell(1);
}

static void threads_have_epochs_of_their_own(void)
{
    if (world_rank == 1)
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, window.win);
    MPI_Barrier(MPI_COMM_WORLD);
    if (world_rank == 0) {
        test_threads(2, flush_all_beside_a_waiting_thread);
    } else if (world_rank == 1) {
        hear(0);
        CHECK(get(1) != 7);
        MPI_Win_unlock(1, window.win);
    }
    MPI_Barrier(MPI_COMM_WORLD);
}

int main(int argc, char **argv)
{
    (void)argv;
    const bool threads = argc == 1;
    test_start(threads ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE);
    CHECK_EQUAL(world_size, RANKS);
    static const Kind kinds[] = {ALLOCATED, DYNAMIC};
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++) {
        window = window_open(kinds[i], sizeof(int));
        a_holder_waits_for_a_newcomer(LOCK_ALL, 0, MPI_LOCK_EXCLUSIVE);
        a_holder_waits_for_a_newcomer(LOCK_ALL, 0, MPI_LOCK_EXCLUSIVE); /* after an exclusive lock */
        a_holder_waits_for_a_newcomer(MPI_LOCK_SHARED, 0, MPI_LOCK_EXCLUSIVE);
        a_holder_waits_for_a_newcomer(MPI_LOCK_EXCLUSIVE, 2, LOCK_ALL);
        for (Writer writer = 0; writer < WRITERS; writer++)
            a_reader_of_all_passes_a_waiting_writer(writer % 2, writer);
        a_reader_of_all_passes_a_waiting_writer(2, WRITER_UNLOCKS);
        a_writer_that_gave_way_goes_on(2);
        a_writer_locks_downwards(1);
        windows_are_locked_in_order();
        if (threads) {
            writers_let_a_reader_of_all_in();
            threads_have_epochs_of_their_own();
        }
        window_close(&window);
    }
    return test_finish();
}
