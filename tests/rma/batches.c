/* Small puts and accumulates on created windows travel in batches, and still take effect in order among large
 * and fetching ones. Each rank works on the other's memory, and on a model of it. An epoch has one operation,
 * as the default of accumulate_ops demands. */
#include "tests/rma/windows.h"

#include "src/rma/stream.h"

/* In words. Accumulates overlap at the start of the window, and after that each put has a place of its own.
 */
enum { SMALL = 6, LARGE = 700, CROWDED = 24, ACCUMULATED = CROWDED + LARGE, PUTS = 64, STEPS = 200 };
enum { LARGE_PUT = ACCUMULATED + PUTS * SMALL, WORDS = LARGE_PUT + LARGE };

typedef enum { SYNC_LOCK, SYNC_FLUSHES, SYNC_FENCE, SYNCS } Synchronization;

/* Its buffers last until the epoch ends. */
typedef struct {
    int64_t operands[LARGE], fetched[LARGE], expected[LARGE];
    int fetched_count;
} Issued;

static Window window;
static int64_t model[WORDS];
static Issued calls[STEPS];
static uint64_t seed;
static int other;

static int pick(int bound)
{
    return (int)test_random(&seed, (uint32_t)bound);
}

static void apply(Issued *call, int place, int count, MPI_Op op)
{
    for (int i = 0; i < count; i++) {
        call->operands[i] = pick(1 << 30);
        call->expected[i] = model[place + i];
        if (op != MPI_NO_OP)
            model[place + i] = call->operands[i] + (op == MPI_SUM ? model[place + i] : 0);
    }
}

static void put(Issued *call, int place, int count)
{
    apply(call, place, count, MPI_REPLACE);
    MPI_Put(call->operands, count, MPI_INT64_T, other, 8 * place, count, MPI_INT64_T, window.win);
}

static void accumulate(Issued *call, int count, MPI_Op op)
{
    const int place = pick(CROWDED);
    apply(call, place, count, op);
    MPI_Accumulate(call->operands, count, MPI_INT64_T, other, 8 * place, count, MPI_INT64_T, op, window.win);
}

static void fetch(Issued *call, int count, MPI_Op op)
{
    const int place = pick(CROWDED);
    apply(call, place, count, op);
    call->fetched_count = count;
    if (count == 1)
        MPI_Fetch_and_op(call->operands, call->fetched, MPI_INT64_T, other, 8 * place, op, window.win);
    else
        MPI_Get_accumulate(call->operands, count, MPI_INT64_T, call->fetched, count, MPI_INT64_T, other,
                           8 * place, count, MPI_INT64_T, op, window.win);
}

/* Puts go in no order of their places, and some leave a gap to the next. */
static void access_at_random(Synchronization epoch, MPI_Op op, bool mixed)
{
    int puts = 0;
    for (Issued *call = calls; call < calls + STEPS; call++) {
        const int choice = mixed ? pick(24) : 4 + pick(20), count = 1 + pick(SMALL);
        call->fetched_count = 0;
        if (mixed && call == calls + STEPS / 2)
            put(call, LARGE_PUT, LARGE);
        else if (choice == 0)
            accumulate(call, LARGE, op);
        else if (choice < 4)
            fetch(call, choice == 1 ? LARGE : count, pick(2) ? op : MPI_NO_OP);
        else if (choice < 10 && puts < PUTS)
            put(call, ACCUMULATED + puts++ * 37 % PUTS * SMALL, count);
        else
            accumulate(call, count, op);
        if (epoch == SYNC_FLUSHES && (call - calls) % 50 == 49)
            MPI_Win_flush(other, window.win);
    }
}

static void check_data(void)
{
    static int64_t wanted[WORDS];
    for (const Issued *call = calls; call < calls + STEPS; call++)
        for (int i = 0; i < call->fetched_count; i++)
            CHECK_EQUAL(call->fetched[i], call->expected[i]);
    MPI_Sendrecv(model, WORDS, MPI_INT64_T, other, 0, wanted, WORDS, MPI_INT64_T, other, 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, world_rank, 0, window.win);
    for (int i = 0; i < WORDS; i++)
        CHECK_EQUAL(((int64_t *)window.memory)[i], wanted[i]);
    MPI_Win_unlock(world_rank, window.win);
    MPI_Barrier(MPI_COMM_WORLD);
}

/* An origin that can reach the memory copies a passive epoch's batches itself. */
static void check_batched(Synchronization epoch, StreamCounts before)
{
    Win *win = window_from(window.win);
    const StreamCounts now = stream_counts(win);
    const uint64_t copies = now.copies - before.copies, packets = now.batches - before.batches;
    CHECK(now.steps - before.steps >= STEPS - 1); /* the first may not be known for a burst */
    CHECK(copies + packets <= STEPS / 4);
    if (epoch != SYNC_FENCE && target_get(win, other)->way == WAY_COPY)
        CHECK(copies > 0 && packets == 0);
    else
        CHECK(packets > 0);
}

static void run_epoch(Synchronization epoch, MPI_Op op, bool mixed)
{
    const StreamCounts before = stream_counts(window_from(window.win));
    if (epoch == SYNC_FENCE)
        MPI_Win_fence(MPI_MODE_NOPRECEDE, window.win);
    else
        MPI_Win_lock(epoch == SYNC_LOCK ? MPI_LOCK_EXCLUSIVE : MPI_LOCK_SHARED, other, 0, window.win);
    access_at_random(epoch, op, mixed);
    if (epoch == SYNC_FENCE)
        MPI_Win_fence(MPI_MODE_NOSUCCEED, window.win);
    else
        MPI_Win_unlock(other, window.win);
    if (!mixed)
        check_batched(epoch, before);
    check_data();
}

int main(void)
{
    test_start(MPI_THREAD_SINGLE);
    seed = test_seed() + (uint64_t)world_rank;
    other = 1 - world_rank;
    window = window_open(CREATED, sizeof model);
    for (int round = 0; round < 6; round++)
        for (Synchronization epoch = 0; epoch < SYNCS; epoch++)
            run_epoch(epoch, round % 2 ? MPI_SUM : MPI_REPLACE, round >= 2);
    window_close(&window);
    return test_finish();
}
