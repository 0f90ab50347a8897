/* The memory of frames. A worker keeps a few of each of two sizes while it sends. */
#include "endpoints/base/memory.h"
#include "endpoints/base/settings.h"
#include "endpoints/transport/net/service.h"
#include "endpoints/transport/net/worker.h"

#include <unistd.h>

/* A card's provider registers the frames that it does not copy, so there a whole burst's are kept. */
enum { POOL_MAX = 16, FAST_POOL_MAX = 256, BURST_BYTES = 8 << 20 };

/* RDMA libraries can hide registered pages from a forked child, so a card's frames share theirs with nothing.
 */
void *frame_memory(size_t size)
{
    if (!network.abilities.fast)
        return memory_alloc(size);
    const size_t page = (size_t)getpagesize();
    return memory_refused() ? NULL : aligned_alloc(page, size_round_up(size, page));
}

static Frame *frame_create(size_t capacity)
{
    Frame *frame = frame_memory(sizeof *frame + capacity);
    if (frame)
        frame->work = (WorkRequest){.kind = WORK_FRAME_SEND, .data = frame->bytes, .capacity = capacity};
    return frame;
}

void frame_destroy(WorkRequest *frame)
{
    if (frame->registration)
        network.driver->release(frame);
    free(frame);
}

Frame *worker_frame_locked(Worker *worker, size_t size)
{
    lock_assert_held(&worker->lock);
    const bool large = size > (size_t)setting_net_batch_bytes;
    FramePool *pool = &worker->pools[large];
    WorkRequest *frame = pool->first;
    worker->pools_used = true;
    if (!frame) {
        const size_t capacity = large ? FRAME_MAX : (size_t)setting_net_batch_bytes;
        worker->freed_bytes -= size_min(worker->freed_bytes, capacity);
        return frame_create(capacity);
    }
    pool->first = frame->next;
    pool->count--;
    return CONTAINER_OF(frame, Frame, work);
}

void frame_give_back_locked(Worker *worker, WorkRequest *frame)
{
    lock_assert_held(&worker->lock);
    FramePool *pool = &worker->pools[frame->capacity > (size_t)setting_net_batch_bytes];
    if (pool->count < (network.abilities.fast ? FAST_POOL_MAX : POOL_MAX)) {
        frame->next = pool->first;
        pool->first = frame;
        pool->count++;
        return;
    }
    if ((worker->freed_bytes += frame->capacity) >= BURST_BYTES) {
        memory_note_freed(worker->freed_bytes);
        worker->freed_bytes = 0;
    }
    frame_destroy(frame);
}

void frame_pools_empty(Worker *worker)
{
    for (FramePool *pool = worker->pools; pool < worker->pools + COUNT_OF(worker->pools); pool++) {
        for (WorkRequest *frame = pool->first, *next; frame; frame = next) {
            next = frame->next;
            frame_destroy(frame);
        }
        *pool = (FramePool){0};
    }
}

bool frame_pools_tidy(void)
{
    bool more = false;
    for (WorkerSet open = atomic_load(&net_open_workers); open; open &= open - 1) {
        Worker *worker = &workers[__builtin_ctzll(open)];
        const bool entered = lock_try(&worker->lock, LOCK_WORKER);
        more |= !entered || worker->pools_used;
        if (!entered)
            continue;
        if (!worker->pools_used)
            frame_pools_empty(worker);
        worker->pools_used = false;
        lock_release(&worker->lock);
    }
    return more;
}
