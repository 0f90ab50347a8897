/* Threads with streams of their own stay apart at both ends, and their accumulates still keep their order. */
#include "tests/rma/windows.h"

#include "src/rma/guard.h"
#include "src/rma/ordering.h"
#include "src/rma/registry.h"

enum { RANKS = 3, MEMORY = 1 << 16, WORDS = MEMORY / 8, THREADS = 2 };

static Window window;
static _Atomic int turns;
static char data[MEMORY];

static MPI_Aint word_at(int rank, int index)
{
    return window.starts[rank] + 8 * (MPI_Aint)index;
}

static Target *target_of(int rank)
{
    return target_get(window_from(window.win), rank);
}

static void replace(int index, int count, int64_t value)
{
    const int64_t values[] = {value, value};
    MPI_Accumulate(values, count, MPI_INT64_T, 1, word_at(1, index), count, MPI_INT64_T, MPI_REPLACE,
                   window.win);
}

static int64_t read_word(int index)
{
    int64_t value = -1;
    MPI_Win_flush(1, window.win);
    MPI_Get(&value, 1, MPI_INT64_T, 1, word_at(1, index), 1, MPI_INT64_T, window.win);
    MPI_Win_flush(1, window.win);
    return value;
}

static void await_turn(int turn)
{
    while (turns != turn)
        usleep(100);
}

/* A replace waits in its batch, so one on another stream would pass it when the fetch sends that stream's. */
static void accumulate_in_turns(int thread)
{
    int64_t old = -1;
    MPI_Request request;
    await_turn(thread);
    replace(thread, 1, 10 + thread);
    const uint64_t low = (uint64_t)word_at(1, thread);
    CHECK(ordering_choose(target_of(1), low, low + 8) == stream_of_thread(target_of(1)));
    if (thread == 1) {
        MPI_Rget_accumulate(NULL, 0, MPI_INT64_T, &old, 1, MPI_INT64_T, 1, word_at(1, 0), 1, MPI_INT64_T,
                            MPI_NO_OP, window.win, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        CHECK_EQUAL(old, 10);
        CHECK_EQUAL(target_of(1)->sharing, SHARING_BORROWED);
    }
    turns++;
    if (thread == 0) {
        await_turn(THREADS);
        int64_t both[2] = {-1, -1};
        MPI_Rget_accumulate(NULL, 0, MPI_INT64_T, both, 2, MPI_INT64_T, 1, word_at(1, 0), 2, MPI_INT64_T,
                            MPI_NO_OP, window.win, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        CHECK(both[0] == 10 && both[1] == 11);
        replace(0, 2, 12);
        turns++;
    } else {
        await_turn(THREADS + 1);
        replace(1, 1, 13);
    }
}

static void accumulates_keep_apart_and_in_order(void)
{
    MPI_Win_lock_all(0, window.win);
    turns = 0;
    test_threads(THREADS, accumulate_in_turns);
    CHECK(read_word(0) == 12 && read_word(1) == 13);
    MPI_Win_unlock_all(window.win);
    CHECK_EQUAL(target_of(1)->sharing, SHARING_NONE);
}

static void a_flush_covers_all_streams_and_locks_only_busy_ones(void)
{
    const Win *win = window_from(window.win);
    MPI_Win_lock_all(0, window.win);
    read_word(0);
    for (int64_t number = STREAMS_MAX - 1; number > 0; number -= 100) {
        const Buffer buffer = buffer_of_bytes(&number, sizeof number);
        const Step step = {.kind = STEP_PUT, .size = sizeof number, .place = word_at(1, 2)};
        stream_add(stream_at(target_of(1), (unsigned)number), step, &buffer, 0, NULL);
        const uint64_t before = stream_counts(win).asks;
        MPI_Win_flush_all(window.win);
        CHECK_EQUAL(stream_counts(win).asks - before, 1);
        CHECK_EQUAL(read_word(2), number);
    }
    MPI_Win_unlock_all(window.win);
}

/* Rank 1 holds the lock of its attached memory and the guard of another word, until the accumulates are in.
 */
static void a_target_shares_nothing_between_places(void)
{
    enum { PLACE = WORDS / 2 + 100, TIMES = 20 };
    Win *win = window_from(window.win);
    const Guards guards = guards_of(win->control, win->shape.size, (uint64_t)word_at(1, 0), 8);
    MPI_Win_lock_all(0, window.win);
    if (world_rank == 0)
        read_word(0);
    MPI_Barrier(MPI_COMM_WORLD);
    const uint64_t lookups = registry_lookups();
    if (world_rank == 1)
        guards_acquire(guards);
    MPI_Barrier(MPI_COMM_WORLD);
    for (int i = 1; world_rank == 0 && i <= TIMES; i++) {
        usleep(1000);
        replace(PLACE, 1, i);
        MPI_Win_flush(1, window.win);
    }
    if (world_rank == 1) {
        const Guards own = guards_of(win->control, win->shape.size, (uint64_t)word_at(1, PLACE), 8);
        lock_acquire(&win->regions.lock, LOCK_LEAF);
        for (int64_t seen = 0; seen != TIMES; usleep(100)) {
            guards_acquire(own);
            seen = ((int64_t *)window.memory)[PLACE];
            guards_release(own);
        }
        lock_release(&win->regions.lock);
        guards_release(guards);
    }
    CHECK(registry_lookups() - lookups < TIMES / 2);
    MPI_Win_unlock_all(window.win);
    MPI_Barrier(MPI_COMM_WORLD); /* rank 1 may not meet a later accumulate while it holds that guard */
}

/* Rank 1 holds the guard of the last word of an accumulate that spans several blocks. */
static void an_accumulate_takes_every_guard(void)
{
    enum { FLAG = WORDS - 1, FIRST = 256, COUNT = 384, LAST = FIRST + COUNT - 1 };
    static const int64_t operand[COUNT] = {[COUNT - 1] = 1};
    const Win *win = window_from(window.win);
    int64_t *words = window.memory;
    MPI_Win_lock_all(0, window.win);
    if (world_rank == 0) {
        for (int64_t flag = 0; !flag; MPI_Win_flush(1, window.win))
            MPI_Fetch_and_op(NULL, &flag, MPI_INT64_T, 1, word_at(1, FLAG), MPI_NO_OP, window.win);
        MPI_Accumulate(operand, COUNT, MPI_INT64_T, 1, word_at(1, FIRST), COUNT, MPI_INT64_T, MPI_SUM,
                       window.win);
        CHECK_EQUAL(read_word(LAST), 1);
    } else if (world_rank == 1) {
        const Guards guards = guards_of(win->control, win->shape.size, (uint64_t)word_at(1, LAST), 8);
        guards_acquire(guards);
        const Guards of_flag = guards_of(win->control, win->shape.size, (uint64_t)word_at(1, FLAG), 8);
        guards_acquire(of_flag);
        words[FLAG] = 1;
        guards_release(of_flag);
        usleep(50000);
        CHECK_EQUAL(words[LAST], 0);
        guards_release(guards);
    }
    MPI_Win_unlock_all(window.win);
}

static void put_natively(int rank)
{
    MPI_Put(data, MEMORY, MPI_BYTE, rank, 0, MEMORY, MPI_BYTE, window.win);
}

static void a_flush_does_not_wait_for_another_target(void)
{
    int pid = getpid();
    MPI_Bcast(&pid, 1, MPI_INT, 2, MPI_COMM_WORLD);
    if (world_rank != 0)
        return;
    MPI_Win_lock_all(0, window.win);
    put_natively(2);
    put_natively(1);
    MPI_Win_flush_all(window.win);
    CHECK(target_of(1)->native);
    stop_process(pid);
    put_natively(2);
    put_natively(1);
    MPI_Win_flush(1, window.win);
    CHECK(!kill(pid, SIGCONT));
    MPI_Win_unlock_all(window.win);
}

int main(void)
{
    test_start(MPI_THREAD_MULTIPLE);
    CHECK_EQUAL(world_size, RANKS);
    const bool network = getenv("STRAND_TRANSPORT");
    for (Kind kind = CREATED; kind <= DYNAMIC; kind++) {
        window = window_open(kind, MEMORY);
        if (world_rank == 0 && (network || kind == DYNAMIC)) {
            accumulates_keep_apart_and_in_order();
            a_flush_covers_all_streams_and_locks_only_busy_ones();
        }
        MPI_Barrier(MPI_COMM_WORLD);
        if (!STRAND_GRANULARITY_GLOBAL)
            a_target_shares_nothing_between_places();
        an_accumulate_takes_every_guard();
        if (network && kind == CREATED)
            a_flush_does_not_wait_for_another_target();
        window_close(&window);
    }
    return test_finish();
}
