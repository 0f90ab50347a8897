/* One-sided operations, and their windows: one that MPI allocates for all lanes, in which only first ends
 * act, or one for each lane on the program's own memory, in which both do. */
#include "worker.h"

#include <stdlib.h>
#include <string.h>

static size_t batch_bytes(void)
{
    return sizeof(uint64_t) * job.batch * job.words;
}

static void allocate_window(Lane *ends, int count)
{
    const size_t size = ends[0].first ? 0 : count * batch_bytes();
    void *base;
    MPI_Win window;
    MPI_Win_allocate((MPI_Aint)size, sizeof(uint64_t), MPI_INFO_NULL, MPI_COMM_WORLD, &base, &window);
    if (size)
        memset(base, 0, size);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_lock_all(0, window);
    for (int i = 0; i < count; i++)
        ends[i].window = window;
}

void windows_open(Lane *ends, int count)
{
    if (job.pattern->windows == ALLOCATED_WINDOW)
        allocate_window(ends, count);
    for (int i = 0; job.pattern->windows == CREATED_WINDOWS && i < count; i++) {
        ends[i].exposed = allocate(2 * batch_bytes());
        MPI_Win_create(ends[i].exposed, (MPI_Aint)(2 * batch_bytes()), sizeof(uint64_t), MPI_INFO_NULL,
                       ends[i].comm, &ends[i].window);
    }
}

void windows_close(Lane *ends, int count)
{
    if (job.pattern->windows == ALLOCATED_WINDOW) {
        MPI_Win_unlock_all(ends[0].window);
        MPI_Win_free(&ends[0].window);
    }
    for (int i = 0; job.pattern->windows == CREATED_WINDOWS && i < count; i++) {
        MPI_Win_free(&ends[i].window);
        free(ends[i].exposed);
    }
}

/* Where the lane's batch starts in its target's part of the allocated window. */
static MPI_Aint place(const Lane *lane)
{
    const int lanes_of_target = job.lanes / (job.ranks - job.first_ranks);
    return (MPI_Aint)(lane->id % lanes_of_target) * job.batch * job.words;
}

static void get_batch(const Lane *lane)
{
    MPI_Aint at = place(lane);
    for (int i = 0; i < job.batch; i++, at += job.words)
        MPI_Get(received(lane, i), job.words, MPI_UINT64_T, lane->peer, at, job.words, MPI_UINT64_T,
                lane->window);
    MPI_Win_flush(lane->peer, lane->window);
}

static void put_batch(const Lane *lane, MPI_Aint at)
{
    for (int i = 0; i < job.batch; i++, at += job.words)
        MPI_Put(fill_slot(lane, i), job.words, MPI_UINT64_T, lane->peer, at, job.words, MPI_UINT64_T,
                lane->window);
}

static bool put(Lane *lane)
{
    put_batch(lane, place(lane));
    MPI_Win_flush(lane->peer, lane->window);
    const bool more = has_time(lane);
    if (lane->warming || !more) {
        get_batch(lane);
        check_batch(lane, lane->in);
    }
    lane->serial += job.batch;
    return more;
}

static bool get(Lane *lane)
{
    if (lane->serial == 0) {
        put_batch(lane, place(lane));
        MPI_Win_flush(lane->peer, lane->window);
    }
    get_batch(lane);
    for (int i = 0; i < job.batch; i++)
        consume(lane, received(lane, i), stamp(lane, i));
    lane->serial += job.batch;
    return has_time(lane);
}

static bool fetch_add(Lane *lane)
{
    const int64_t one = 1;
    const MPI_Aint at = place(lane);
    for (int i = 0; i < job.batch; i++, lane->serial++) {
        int64_t before;
        MPI_Fetch_and_op(&one, &before, MPI_INT64_T, lane->peer, at, MPI_SUM, lane->window);
        MPI_Win_flush(lane->peer, lane->window);
        require(before == lane->serial, "a wrong value was fetched");
    }
    return has_time(lane);
}

static void fence_open(Lane *lane)
{
    MPI_Win_fence(MPI_MODE_NOPRECEDE, lane->window);
}

/* Epochs alternate between the halves of the window, so that one is read while the peer writes the other. */
static bool fence(Lane *lane)
{
    for (int step = 0; step < job.steps; step++, lane->serial += job.batch) {
        const MPI_Aint half = (MPI_Aint)(lane->serial / job.batch % 2) * job.batch * job.words;
        put_batch(lane, half);
        MPI_Win_fence(0, lane->window);
        check_batch(lane, lane->exposed + half);
    }
    return agree_to_go_on(lane);
}

/* An epoch adds the same block to every slot, and reads one slot back. The epochs take the slots in turn. */
static bool accumulate(Lane *lane)
{
    const int words = job.words;
    const uint64_t addend = stamp(lane, 1);
    for (int step = 0; step < job.steps; step++, lane->serial += job.batch) {
        const int64_t epoch = lane->serial / job.batch;
        fill(lane, lane->out, addend);
        MPI_Win_lock(MPI_LOCK_SHARED, lane->peer, 0, lane->window);
        for (MPI_Aint slot = 0; slot < job.batch; slot++)
            MPI_Accumulate(lane->out, words, MPI_UINT64_T, lane->peer, slot * words, words, MPI_UINT64_T,
                           MPI_SUM, lane->window);
        MPI_Get_accumulate(lane->out, words, MPI_UINT64_T, lane->in, words, MPI_UINT64_T, lane->peer,
                           (MPI_Aint)(epoch % job.batch) * words, words, MPI_UINT64_T, MPI_NO_OP,
                           lane->window);
        MPI_Win_unlock(lane->peer, lane->window);
        check_sum(lane, lane->in, addend, epoch + 1);
    }
    return agree_to_go_on(lane);
}

const Pattern one_sided_patterns[] = {
    {.name = "put", .round = put, .windows = ALLOCATED_WINDOW},
    {.name = "get", .round = get, .windows = ALLOCATED_WINDOW},
    {.name = "fetch-add", .round = fetch_add, .windows = ALLOCATED_WINDOW},
    {.name = "fence", .round = fence, .touch = EVERY_LINE, .windows = CREATED_WINDOWS, .open = fence_open},
    {.name = "accumulate", .round = accumulate, .touch = EVERY_LINE, .windows = CREATED_WINDOWS},
    {0},
};
