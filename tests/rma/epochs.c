/* What epochs promise: exclusion, order, progress without the target, and errors outside them or the window.
 */
#include "tests/rma/windows.h"

enum { SLOTS = 8192, LARGE = 4096 };

static MPI_Aint slot(const Window *window, int rank, int index)
{
    return window->starts[rank] + index * (MPI_Aint)sizeof(int64_t);
}

static void put(const Window *window, int rank, int index, const int64_t *value)
{
    CHECK_EQUAL(MPI_Put(value, 1, MPI_INT64_T, rank, slot(window, rank, index), 1, MPI_INT64_T, window->win),
                MPI_SUCCESS);
}

static int64_t get(const Window *window, int rank, int index)
{
    int64_t value = -1;
    MPI_Get(&value, 1, MPI_INT64_T, rank, slot(window, rank, index), 1, MPI_INT64_T, window->win);
    CHECK_EQUAL(MPI_Win_flush(rank, window->win), MPI_SUCCESS);
    return value;
}

/* Writers raise a counter at two ranks together, which readers must never find apart. */
static void locks_exclude(const Window *window)
{
    enum { TURNS = 12 };
    MPI_Win win = window->win;
    for (int turn = 0; turn < TURNS; turn++) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, win);
        const int64_t next = get(window, 1, 0) + 1;
        put(window, 0, 0, &next);
        MPI_Win_flush(0, win);
        put(window, 1, 0, &next);
        MPI_Win_unlock(0, win);
        MPI_Win_unlock(1, win);

        MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win);
        MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, win);
        const int64_t first = get(window, 0, 0);
        CHECK_EQUAL(get(window, 1, 0), first);
        MPI_Win_unlock(1, win);
        MPI_Win_unlock(0, win);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_lock_all(0, win);
    CHECK_EQUAL(get(window, 0, 0), TURNS * world_size);
    MPI_Barrier(MPI_COMM_WORLD); /* shared locks are held together */
    MPI_Win_unlock_all(win);
}

/* What is sent to a locked rank, small or large, waits for its unlock. */
static void operations_wait_for_the_lock(const Window *window)
{
    static int64_t ones[LARGE] = {1};
    const int64_t *memory = window->memory;
    if (world_rank == 0)
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window->win);
    MPI_Barrier(MPI_COMM_WORLD);
    if (world_rank == 0) {
        usleep(20000);
        MPI_Win_sync(window->win);
        CHECK(!memory[1] && !memory[LARGE]);
        MPI_Win_unlock(0, window->win);
    } else {
        const int count = world_rank == 1 ? 1 : LARGE;
        MPI_Win_lock_all(0, window->win);
        MPI_Put(ones, count, MPI_INT64_T, 0, slot(window, 0, count), count, MPI_INT64_T, window->win);
        MPI_Win_unlock_all(window->win);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_lock(MPI_LOCK_SHARED, 0, MPI_MODE_NOCHECK, window->win);
    CHECK(world_rank != 0 || (memory[1] && memory[LARGE]));
    MPI_Win_unlock(0, window->win);
}

static __attribute__((no_sanitize("thread"))) void watch_without_mpi(const volatile int64_t *flag)
{
    while (!*flag)
        usleep(500);
}

static void target_need_not_help(const Window *window)
{
    static int64_t block[LARGE];
    const int64_t one = 1;
    MPI_Barrier(MPI_COMM_WORLD);
    if (world_rank == 0) {
        watch_without_mpi((int64_t *)window->memory + 2);
    } else if (world_rank == world_size - 1) {
        int64_t old = -1;
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window->win);
        MPI_Get(block, LARGE, MPI_INT64_T, 0, slot(window, 0, LARGE), LARGE, MPI_INT64_T, window->win);
        MPI_Fetch_and_op(&one, &old, MPI_INT64_T, 0, slot(window, 0, 3), MPI_SUM, window->win);
        MPI_Win_unlock(0, window->win);
        CHECK(old == 0 && block[0] == 1);
        MPI_Win_lock_all(0, window->win);
        put(window, 0, 2, &one);
        MPI_Win_unlock_all(window->win);
    }
    MPI_Barrier(MPI_COMM_WORLD);
}

/* Rank 0 exposes its memory to one rank at a time, and all of them start early. */
static void posts_order_origins(const Window *window)
{
    const int64_t *memory = window->memory, mine = world_rank;
    MPI_Group group = group_of(0);
    if (world_rank != 0) {
        MPI_Win_start(group, 0, window->win);
        put(window, 0, 4, &mine);
        MPI_Win_complete(window->win);
    }
    for (int rank = world_size - 1; world_rank == 0 && rank > 0; rank--) {
        MPI_Group origin = group_of(rank);
        MPI_Win_post(origin, MPI_MODE_NOSTORE, window->win);
        MPI_Group_free(&origin);
        for (int ended = 0; !ended; usleep(200))
            CHECK_EQUAL(MPI_Win_test(window->win, &ended), MPI_SUCCESS);
        CHECK_EQUAL(memory[4], rank);
    }

    MPI_Group_free(&group);
    MPI_Win_get_group(window->win, &group);
    MPI_Win_post(group, MPI_MODE_NOCHECK, window->win);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_start(group, MPI_MODE_NOCHECK, window->win);
    put(window, (world_rank + 1) % world_size, 5, &mine);
    MPI_Win_complete(window->win);
    MPI_Win_wait(window->win);
    CHECK_EQUAL(memory[5], (world_rank + world_size - 1) % world_size);
    MPI_Group_free(&group);
}

static int try_put(const Window *window, int rank)
{
    static const int64_t value = 0;
    return MPI_Put(&value, 1, MPI_INT64_T, rank, slot(window, rank, 6), 1, MPI_INT64_T, window->win);
}

static void calls_outside_epochs(const Window *window)
{
    MPI_Win win = window->win;
    const int next = (world_rank + 1) % world_size;
    CHECK_ERROR(try_put(window, next), MPI_ERR_RMA_SYNC, "no access epoch");
    CHECK_ERROR(MPI_Win_unlock(next, win), MPI_ERR_RMA_SYNC, "not locked");
    CHECK_ERROR(MPI_Win_unlock_all(win), MPI_ERR_RMA_SYNC, "MPI_Win_lock_all");
    CHECK_ERROR(MPI_Win_flush(next, win), MPI_ERR_RMA_SYNC, "MPI_Win_lock");
    CHECK_ERROR(MPI_Win_flush_local_all(win), MPI_ERR_RMA_SYNC, "MPI_Win_lock");
    CHECK_ERROR(MPI_Win_complete(win), MPI_ERR_RMA_SYNC, "MPI_Win_start");
    CHECK_ERROR(MPI_Win_wait(win), MPI_ERR_RMA_SYNC, "MPI_Win_post");

    MPI_Win_lock(MPI_LOCK_SHARED, next, 0, win);
    CHECK_EQUAL(try_put(window, next), MPI_SUCCESS);
    CHECK_ERROR(try_put(window, world_rank), MPI_ERR_RMA_SYNC, "not locked");
    CHECK_ERROR(MPI_Win_flush(world_rank, win), MPI_ERR_RMA_SYNC, "not locked");
    CHECK_ERROR(MPI_Win_lock(MPI_LOCK_SHARED, next, 0, win), MPI_ERR_RMA_SYNC, "locked already");
    CHECK_ERROR(MPI_Win_lock_all(0, win), MPI_ERR_RMA_SYNC, "MPI_Win_lock is still open");
    CHECK_ERROR(MPI_Win_fence(0, win), MPI_ERR_RMA_SYNC, "MPI_Win_lock is still open");
    CHECK_ERROR(MPI_Win_free(&win), MPI_ERR_RMA_SYNC, "MPI_Win_lock is still open");
    MPI_Win_unlock(next, win);
    CHECK_ERROR(try_put(window, next), MPI_ERR_RMA_SYNC, "no access epoch");

    MPI_Win_start(MPI_GROUP_EMPTY, 0, win);
    CHECK_ERROR(try_put(window, next), MPI_ERR_RMA_SYNC, "not in the group");
    MPI_Win_complete(win);
    MPI_Win_post(MPI_GROUP_EMPTY, 0, win);
    CHECK_ERROR(MPI_Win_post(MPI_GROUP_EMPTY, 0, win), MPI_ERR_RMA_SYNC, "still open");
    MPI_Win_wait(win);

    MPI_Win_fence(0, win);
    CHECK_EQUAL(try_put(window, next), MPI_SUCCESS);
    CHECK_ERROR(MPI_Win_lock_all(0, win), MPI_ERR_RMA_SYNC, "MPI_Win_fence is still open");
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    CHECK_ERROR(try_put(window, next), MPI_ERR_RMA_SYNC, "no access epoch");
}

/* The error comes from the call, or where only the target can tell, from the next flush. */
static int flushed(int error, int rank, MPI_Win win)
{
    const int late = MPI_Win_flush(rank, win);
    return error ? error : late;
}

static void accesses_outside_the_window(const Window *window, int rank)
{
    static int64_t before[SLOTS], data[SLOTS];
    MPI_Win win = window->win;
    MPI_Datatype spread;
    MPI_Request request;
    MPI_Type_vector(2, 1, SLOTS, MPI_INT64_T, &spread);
    MPI_Type_commit(&spread);
    memset(data, 7, sizeof data);
    MPI_Win_lock_all(0, win);
    memcpy(before, window->memory, sizeof before);
    MPI_Barrier(MPI_COMM_WORLD);
    const MPI_Aint first = slot(window, rank, 0), end = slot(window, rank, SLOTS);
    const MPI_Datatype type = MPI_INT64_T;
    CHECK_ERROR(flushed(MPI_Put(data, 1, type, rank, end - 7, 1, type, win), rank, win), MPI_ERR_RMA_RANGE,
                "bytes");
    CHECK_ERROR(flushed(MPI_Put(data, 1, type, rank, first - 1, 1, type, win), rank, win), MPI_ERR_RMA_RANGE,
                "bytes");
    CHECK_ERROR(flushed(MPI_Put(data, 1, type, rank, INTPTR_MAX, 1, type, win), rank, win), MPI_ERR_RMA_RANGE,
                "bytes");
    CHECK_ERROR(flushed(MPI_Put(data, SLOTS, type, rank, first + 8, SLOTS, type, win), rank, win),
                MPI_ERR_RMA_RANGE, "bytes");
    CHECK_ERROR(flushed(MPI_Accumulate(data, 2, type, rank, first, 1, spread, MPI_SUM, win), rank, win),
                MPI_ERR_RMA_RANGE, "bytes");
    CHECK_ERROR(flushed(MPI_Fetch_and_op(data, data + 1, type, rank, end, MPI_SUM, win), rank, win),
                MPI_ERR_RMA_RANGE, "bytes");
    const int error = MPI_Rget(data + 1, 1, type, rank, end, 1, type, win, &request);
    CHECK_ERROR(error ? error : MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_ERR_RMA_RANGE, "");
    MPI_Win_flush(rank, win);
    CHECK_EQUAL(data[1], data[0]);
    CHECK_EQUAL(MPI_Put(data, 0, type, rank, end + 100, 0, type, win), MPI_SUCCESS);
    CHECK_EQUAL(MPI_Win_unlock_all(win), MPI_SUCCESS);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_sync(win);
    CHECK(!memcmp(before, window->memory, sizeof before));
    MPI_Type_free(&spread);
}

/* One access may cross regions that touch, or have its runs in several, but not reach one that is gone. */
static void several_regions(void)
{
    int64_t memory[4] = {0}, values[2] = {1, 2};
    MPI_Aint own, start;
    MPI_Datatype ends;
    MPI_Win win;
    const int next = (world_rank + 1) % world_size;
    MPI_Type_vector(2, 1, 3, MPI_INT64_T, &ends);
    MPI_Type_commit(&ends);
    MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    for (int i = 3; i >= 0; i--)
        CHECK_EQUAL(MPI_Win_attach(win, &memory[i], sizeof *memory), MPI_SUCCESS);
    CHECK_EQUAL(MPI_Win_detach(win, &memory[2]), MPI_SUCCESS);
    MPI_Get_address(memory, &own);
    MPI_Sendrecv(&own, 1, MPI_AINT, (world_rank + world_size - 1) % world_size, 0, &start, 1, MPI_AINT, next,
                 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Win_fence(0, win);
    MPI_Accumulate(values, 2, MPI_INT64_T, next, start, 2, MPI_INT64_T, MPI_SUM, win);
    MPI_Accumulate(values, 2, MPI_INT64_T, next, start, 1, ends, MPI_SUM, win);
    CHECK_EQUAL(MPI_Win_fence(0, win), MPI_SUCCESS);
    MPI_Put(values, 2, MPI_INT64_T, next, start + 8, 2, MPI_INT64_T, win);
    CHECK_ERROR(MPI_Win_fence(0, win), MPI_ERR_RMA_RANGE, "16 bytes");
    CHECK(memory[0] == 2 && memory[1] == 2 && memory[2] == 0 && memory[3] == 2);
    MPI_Win_free(&win);
    MPI_Type_free(&ends);
}

int main(void)
{
    test_start(MPI_THREAD_SINGLE);
    static const Kind kinds[] = {ALLOCATED, CREATED, DYNAMIC};
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++) {
        Window window = window_open(kinds[i], SLOTS * sizeof(int64_t));
        locks_exclude(&window);
        operations_wait_for_the_lock(&window);
        target_need_not_help(&window);
        posts_order_origins(&window);
        MPI_Win_set_errhandler(window.win, MPI_ERRORS_RETURN);
        calls_outside_epochs(&window);
        accesses_outside_the_window(&window, (world_rank + 1) % world_size);
        accesses_outside_the_window(&window, world_rank);
        window_close(&window);
    }
    several_regions();
    return test_finish();
}
