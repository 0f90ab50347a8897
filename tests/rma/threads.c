/* Threads that share a window lose no update, whichever calls they mix and whatever flushes race them. */
#include "tests/rma/windows.h"

#include <stdatomic.h>
#include <stddef.h>

enum { WORKERS = 4, TURNS = 12, ROW = 12, PRIVATE = 2048 };

typedef struct {
    int64_t counter;
    int32_t row[ROW];
    long double wide;
    int64_t private[RANKS_MAX][WORKERS][PRIVATE];
} Memory;

static Window window;
static _Atomic int working;
static _Atomic int64_t last_put[WORKERS];

static MPI_Aint at(int rank, size_t offset)
{
    return window.starts[rank] + (MPI_Aint)offset;
}

static MPI_Aint private_of(int rank, int thread)
{
    return at(rank, offsetof(Memory, private) +
                        (size_t)(world_rank * WORKERS + thread) * PRIVATE * sizeof(int64_t));
}

static void add_by_swapping(MPI_Aint counter)
{
    int64_t seen = 0, guess;
    do {
        guess = seen;
        const int64_t next = guess + 1;
        MPI_Compare_and_swap(&next, &guess, &seen, MPI_INT64_T, 0, counter, window.win);
        MPI_Win_flush_local(0, window.win);
    } while (seen != guess);
}

static void update(int thread)
{
    static const int32_t ones[ROW] = {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1};
    static const int64_t one = 1;
    static const long double wide_one = 1;
    const MPI_Aint counter = at(0, offsetof(Memory, counter)), row = at(0, offsetof(Memory, row));
    int64_t latest = -1; /* this thread adds at least 2 between its fetches */
    for (int turn = 0; turn < TURNS; turn++) {
        int64_t old;
        int32_t narrow;
        MPI_Accumulate(&one, 1, MPI_INT64_T, 0, counter, 1, MPI_INT64_T, MPI_SUM, window.win);
        MPI_Accumulate(ones, ROW, MPI_INT32_T, 0, row, ROW, MPI_INT32_T, MPI_SUM, window.win);
        MPI_Accumulate(&wide_one, 1, MPI_LONG_DOUBLE, 0, at(0, offsetof(Memory, wide)), 1, MPI_LONG_DOUBLE,
                       MPI_SUM, window.win);
        MPI_Fetch_and_op(ones, &narrow, MPI_INT32_T, 0, row + turn % ROW * 4, MPI_SUM, window.win);
        MPI_Fetch_and_op(&one, &old, MPI_INT64_T, 0, counter, MPI_SUM, window.win);
        MPI_Win_flush(0, window.win);
        CHECK(old >= latest + 2);
        latest = old;
        if (turn % WORKERS == thread)
            add_by_swapping(counter);
    }
}

/* Long accumulates go on while other threads and ranks start and stop updating single elements among them. */
static void mix_lengths(int thread)
{
    static const int32_t ones[ROW] = {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1};
    const MPI_Aint row = at(0, offsetof(Memory, row));
    for (int i = 0; i < ROW; i++) {
        if (thread == 0 && world_rank == 1)
            MPI_Accumulate(ones, 1, MPI_INT32_T, 0, row + i * 4, 1, MPI_INT32_T, MPI_SUM, window.win);
        MPI_Accumulate(ones, ROW, MPI_INT32_T, 0, row, ROW, MPI_INT32_T, MPI_SUM, window.win);
    }
}

/* Workers put without flushing. What they have put before the flusher's flush must be there after it. */
static void put_unflushed(int thread)
{
    static int64_t values[WORKERS][TURNS];
    const int next = (world_rank + 1) % world_size;
    for (int turn = 1; turn < TURNS; turn++) {
        values[thread][turn] = turn;
        MPI_Put(&values[thread][turn], 1, MPI_INT64_T, next, private_of(next, thread) + turn * 8, 1,
                MPI_INT64_T, window.win);
        last_put[thread] = turn;
    }
}

static void flush_for_others(void)
{
    const int next = (world_rank + 1) % world_size;
    for (int thread = 0; working; thread = (thread + 1) % WORKERS) {
        const int64_t turn = last_put[thread];
        int64_t found = -1;
        MPI_Win_flush_all(window.win);
        MPI_Get(&found, 1, MPI_INT64_T, next, private_of(next, thread) + turn * 8, 1, MPI_INT64_T,
                window.win);
        MPI_Win_flush(next, window.win);
        CHECK_EQUAL(found, turn);
        usleep(100);
    }
}

static void share_an_epoch(int thread)
{
    if (thread == WORKERS) {
        flush_for_others();
        return;
    }
    put_unflushed(thread);
    update(thread);
    working--;
}

/* Each thread has an epoch of its own on another rank, with transfers large enough for the network's own. */
static void lock_a_rank_each(int rank)
{
    int64_t *out = test_alloc(2 * PRIVATE * sizeof *out), *in = out + PRIVATE;
    for (int turn = 0; turn < 4; turn++) {
        MPI_Request request;
        out[0] = out[PRIVATE - 1] = turn + 100;
        MPI_Win_lock(turn % 2 ? MPI_LOCK_SHARED : MPI_LOCK_EXCLUSIVE, rank, 0, window.win);
        MPI_Put(out, PRIVATE, MPI_INT64_T, rank, private_of(rank, 0), PRIVATE, MPI_INT64_T, window.win);
        MPI_Win_flush(rank, window.win);
        MPI_Rget(in, PRIVATE, MPI_INT64_T, rank, private_of(rank, 0), PRIVATE, MPI_INT64_T, window.win,
                 &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        CHECK(!memcmp(in, out, PRIVATE * sizeof *in));
        MPI_Win_unlock(rank, window.win);
    }
    free(out);
}

int main(void)
{
    test_start(MPI_THREAD_MULTIPLE);
    static const Kind kinds[] = {ALLOCATED, ALLOCATED_FINE, CREATED, DYNAMIC};
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++) {
        window = window_open(kinds[i], sizeof(Memory));
        working = WORKERS;
        for (int thread = 0; thread < WORKERS; thread++)
            last_put[thread] = 0;
        MPI_Win_lock_all(0, window.win);
        test_threads(2, mix_lengths);
        MPI_Win_unlock_all(window.win);
        MPI_Win_lock_all(0, window.win);
        test_threads(WORKERS + 1, share_an_epoch);
        MPI_Win_unlock_all(window.win);
        MPI_Barrier(MPI_COMM_WORLD);

        test_threads(world_size, lock_a_rank_each);
        if (world_rank == 0) {
            const Memory *memory = window.memory;
            const int all = world_size * WORKERS * TURNS;
            MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window.win);
            CHECK_EQUAL(memory->counter, 2 * all + all / WORKERS);
            CHECK_EQUAL(memory->wide, all);
            for (int column = 0; column < ROW; column++)
                CHECK_EQUAL(memory->row[column], all + all / ROW + world_size * 2 * ROW + 1);
            MPI_Win_unlock(0, window.win);
        }
        window_close(&window);
    }
    return test_finish();
}
