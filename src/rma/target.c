/* Targets: their making, admission, flushing and release. Any thread may enter. */
#include "src/rma/target.h"

#include "endpoints/base/memory.h"
#include "endpoints/transport/shm/cross_copy.h"
#include "src/rma/batching.h"
#include "src/rma/guard.h"
#include "src/rma/node_lock.h"
#include "src/rma/ordering.h"
#include "src/rma/outstanding.h"

/* So many stay among the outstanding, or threads that take turns with a few would write the window's lines.
 */
enum { IDLE_TARGETS_KEPT = 8 };

THREAD_LOCAL Burst thread_burst;

static void choose_way(Target *target)
{
    Win *win = target->win;
    const int neighbour = rank_map_rank(&win->neighbours, target->peer->number);
    const bool self = target->rank == win->rank;
    target->control = neighbour < 0 ? NULL : &win->controls[neighbour];
    if (neighbour < 0 || !(self || win->mapped || peer_can_copy(target->peer))) {
        target->way = WAY_PACKETS;
        return;
    }
    target->way = self || win->mapped ? WAY_MAPPED : WAY_COPY;
    target->base =
        win->mapped ? (char *)win->controls + target->control->offset : (char *)target->control->address;
}

Target *target_make(Win *win, int rank)
{
    Peer *peer = peer_get(comm_peer(win->comm, rank));
    Target *target = memory_lines_or_wait(sizeof *target);
    const Shape shape = window_shape(win, rank);
    target->win = win;
    target->rank = rank;
    target->peer = peer;
    target->size = shape.size;
    target->disp_unit = shape.disp_unit;
    choose_way(target);

    lock_acquire(&win->making, LOCK_LEAF);
    Target *earlier = win->targets[rank];
    if (!earlier) {
        target->next = win->all_targets;
        win->all_targets = target;
        win->targets[rank] = target;
    }
    lock_release(&win->making);
    if (earlier)
        free(target);
    return earlier ? earlier : target;
}

void targets_free(Win *win)
{
    for (Target *target = win->all_targets, *next; target; target = next) {
        next = target->next;
        streams_free(target);
        net_target_close(target->native);
        free(target);
    }
}

static bool is_lock(Claim claim)
{
    return claim == CLAIM_SHARED || claim == CLAIM_EXCLUSIVE;
}

static bool is_served(Target *target)
{
    const Claim claim = target->claim;
    const uint64_t turn = target->turn;
    if (!is_lock(claim))
        return claim == CLAIM_NONE || target->posts >= turn;
    return target->win->on_node || stream_has_passed(stream_home(target), turn);
}

static void make_ready_locked(Target *target)
{
    const Win *win = target->win;
    const bool passive = win->epoch == EPOCH_LOCK || win->epoch == EPOCH_LOCK_ALL;
    const uint64_t limit = target->way == WAY_MAPPED ? (uint64_t)target->size : 0;
    atomic_store_explicit(&target->word_starts, limit < WORD_BYTES ? 0 : limit - WORD_BYTES + 1,
                          memory_order_release);
    atomic_store_explicit(&target->flush_is_fence, passive && win->on_node && target->way == WAY_MAPPED,
                          memory_order_release);
    atomic_store_explicit(&target->active, !passive && target->way == WAY_COPY && target->control->helped,
                          memory_order_relaxed);
    atomic_store_explicit(&target->stage, STAGE_READY, memory_order_release);
}

void target_open_locked(Target *target, Claim claim)
{
    Win *win = target->win;
    if (win->epoch != EPOCH_LOCK) {
        target->next_admitted = win->admitted;
        win->admitted = target;
    }
    uint64_t turn = 0;
    if (claim == CLAIM_POST)
        turn = ++target->starts;
    else if (is_lock(claim) && !win->on_node)
        turn = stream_lock(stream_home(target),
                           claim == CLAIM_SHARED ? BATCH_LOCK_SHARED : BATCH_LOCK_EXCLUSIVE);
    atomic_store_explicit(&target->claim, claim, memory_order_relaxed);
    atomic_store_explicit(&target->turn, turn, memory_order_relaxed);
    if (is_served(target))
        make_ready_locked(target);
    else
        atomic_store_explicit(&target->stage, STAGE_AWAITED, memory_order_release);
}

void target_close_locked(Target *target)
{
    atomic_store_explicit(&target->word_starts, 0, memory_order_relaxed);
    if (atomic_load_explicit(&target->atomic_limit, memory_order_relaxed))
        target->control->unguarded--;
    atomic_store_explicit(&target->atomic_limit, 0, memory_order_relaxed);
    if (target->way != WAY_MAPPED)
        ordering_end_epoch_locked(target);
    atomic_store_explicit(&target->flush_is_fence, false, memory_order_relaxed);
    atomic_store_explicit(&target->stage, STAGE_CLOSED, memory_order_release);
}

void targets_close_locked(Win *win)
{
    for (; win->admitted; win->admitted = win->admitted->next_admitted)
        target_close_locked(win->admitted);
}

void target_go_unguarded(Target *target)
{
    lock_acquire(&target->win->lock, LOCK_OUTER);
    if (!target->atomic_limit) {
        target->control->unguarded++;
        guards_await_holders(target->control);
        atomic_store_explicit(&target->atomic_limit, (uint64_t)target->size, memory_order_release);
    }
    lock_release(&target->win->lock);
}

int target_admit(Target *target)
{
    Win *win = target->win;
    lock_acquire(&win->lock, LOCK_OUTER);
    const Epoch epoch = win->epoch;
    if (target->stage == STAGE_CLOSED && (epoch == EPOCH_FENCE || epoch == EPOCH_LOCK_ALL)) {
        win->fence_used = epoch == EPOCH_FENCE;
        target_open_locked(target, CLAIM_NONE);
    }
    const bool open = target->stage != STAGE_CLOSED;
    lock_release(&win->lock);
    if (open)
        return MPI_SUCCESS;
    if (epoch == EPOCH_NONE)
        return error_new(MPI_ERR_RMA_SYNC, "no access epoch is open on the window");
    return error_new(MPI_ERR_RMA_SYNC, "rank %d is not %s", target->rank,
                     epoch == EPOCH_LOCK ? "locked" : "in the group of MPI_Win_start");
}

bool target_try_ready(Target *target)
{
    if (target->stage == STAGE_AWAITED && is_served(target)) {
        lock_acquire(&target->win->lock, LOCK_OUTER);
        if (target->stage == STAGE_AWAITED && is_served(target))
            make_ready_locked(target);
        lock_release(&target->win->lock);
    }
    return target->stage != STAGE_AWAITED;
}

void target_await(Target *target)
{
    if (target_try_ready(target))
        return;
    if (is_lock(target->claim)) {
        stream_await_lock(stream_home(target), target->turn);
        target_try_ready(target);
        return;
    }
    Waiter waiter = window_waiter(target->win);
    while (!target_try_ready(target))
        waiter_step(&waiter);
    waiter_finish(&waiter);
}

/* These three leave out the stream `except`, which may be NULL. */
static void ask(Target *target, const Stream *except, FlushKind kind)
{
    for (Stream *stream = target->all_streams; stream; stream = stream_next(stream))
        if (stream != except)
            stream_ask(stream, kind);
}

static void hear_streams(Target *target, const Stream *except, FlushKind kind)
{
    for (Stream *stream = target->all_streams; stream; stream = stream_next(stream))
        if (stream != except)
            stream_wait(stream, kind);
}

static void hear(Target *target, const Stream *except, FlushKind kind)
{
    if (target->native)
        net_rma_flush(target->native);
    hear_streams(target, except, kind);
}

void target_flush_streams_but(Target *target, const Stream *except)
{
    ask(target, except, FLUSH_REMOTE);
    hear_streams(target, except, FLUSH_REMOTE);
}

static int take_faults(Target *target)
{
    int error = MPI_SUCCESS;
    for (Stream *stream = target->all_streams; stream; stream = stream_next(stream)) {
        const Fault fault = stream_take_fault(stream);
        if (fault.size && !error)
            error =
                error_new(MPI_ERR_RMA_RANGE,
                          "an earlier access to %llu bytes at %#llx is outside the memory that rank %d has "
                          "in the window",
                          (unsigned long long)fault.size, (unsigned long long)fault.offset, target->rank);
    }
    return error;
}

int target_flush(Target *target, FlushKind kind)
{
    batching_note_flush();
    ask(target, NULL, kind);
    hear(target, NULL, kind);
    return take_faults(target);
}

int targets_flush(Win *win, FlushKind kind)
{
    if (win->on_node && win->mapped)
        return MPI_SUCCESS;
    batching_note_flush();
    int idle = 0, error = MPI_SUCCESS;
    for (Target *target = outstanding_from(win, 0); target;
         target = outstanding_from(win, target->rank + 1)) {
        if (!target_is_idle(target))
            ask(target, NULL, kind);
        else if (++idle > IDLE_TARGETS_KEPT)
            outstanding_remove_if_idle(target);
    }
    for (Target *target = outstanding_from(win, 0); target;
         target = outstanding_from(win, target->rank + 1)) {
        hear(target, NULL, kind);
        const int fault = take_faults(target);
        error = error ? error : fault;
    }
    return error;
}

unsigned target_home(Target *target)
{
    unsigned none = 0;
    if (UNLIKELY(!target->home))
        atomic_compare_exchange_strong(&target->home, &none, endpoint_of_thread() + 1);
    return target->home - 1;
}

void target_notify(Target *target, unsigned type, unsigned flags, PacketFlags urgency)
{
    const Win *win = target->win;
    const Address address = {window_id(win), win->rank, (uint16_t)target_home(target), (uint16_t)flags};
    packet_send_or_wait(channel_of_or_wait(target->peer->number, address.stream), type, &address,
                        sizeof address, NULL, 0, 0, urgency);
}

/* What ends an epoch travels on the home stream, so it must not overtake what travels any other way. */
static void complete_all_but_home(Target *target)
{
    const Stream *home = stream_home_if_made(target);
    ask(target, home, FLUSH_REMOTE);
    hear(target, home, FLUSH_REMOTE);
}

/* MPI_Win_complete need not hear from a target, unless that alone can tell whether an access was in range. */
static FlushKind completion_kind(const Win *win)
{
    return win->epoch == EPOCH_START && win->flavor != MPI_WIN_FLAVOR_DYNAMIC ? FLUSH_LOCAL : FLUSH_REMOTE;
}

void target_release_start(Target *target)
{
    const Win *win = target->win;
    const Claim claim = target->claim;
    batching_note_flush();
    if (claim == CLAIM_POST)
        target_await(target);
    if (win->epoch == EPOCH_START) {
        complete_all_but_home(target);
        if (stream_home_if_made(target))
            stream_ask(stream_home(target), completion_kind(win));
        target_notify(target, PACKET_RMA_COMPLETE, 0, PACKET_NOW);
    } else if (claim == CLAIM_NONE) {
        ask(target, NULL, FLUSH_REMOTE);
    } else if (win->on_node) {
        target_flush_streams_but(target, NULL);
        node_unlock(win, target->control, claim == CLAIM_EXCLUSIVE);
    } else {
        complete_all_but_home(target);
        stream_unlock(stream_home(target));
    }
}

int target_release_finish(Target *target)
{
    hear(target, NULL, completion_kind(target->win));
    return take_faults(target);
}

int targets_release(Win *win)
{
    window_order_memory(win);
    for (Target *target = win->admitted; target; target = target->next_admitted)
        target_release_start(target);
    int error = MPI_SUCCESS;
    for (Target *target = win->admitted; target; target = target->next_admitted) {
        const int fault = target_release_finish(target);
        error = error ? error : fault;
    }
    lock_acquire(&win->lock, LOCK_OUTER);
    targets_close_locked(win);
    win->epoch = EPOCH_NONE;
    lock_release(&win->lock);
    return error;
}
