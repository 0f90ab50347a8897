/* Making a shared buffer, and waiting for its members. */
#include "src/coll/shared_buffer.h"

#include "endpoints/base/clock.h"
#include "endpoints/base/memory.h"
#include "endpoints/transport/shm/segment.h"
#include "src/coll/algorithms.h"
#include "src/comm/comm.h"
#include "src/core/settings.h"

#include <sched.h>
#include <sys/mman.h>

enum {
    PAGE_BYTES = 4096,
    SPINS_BETWEEN_CLOCKS = 32,
    OWN_YIELDS = 8,     /* before a wait becomes an ordinary one, which may sleep */
    PATIENCE_RATIO = 6, /* of member 0 to the others */
};

static _Atomic int64_t open_buffers;

static size_t processors_bytes(const SharedBuffer *shared)
{
    return size_round_up((size_t)shared->size * sizeof *shared->processors, SHARED_APART);
}

static size_t control_bytes(const SharedBuffer *shared)
{
    return size_round_up(processors_bytes(shared) + (size_t)shared->size * shared->area_bytes, PAGE_BYTES);
}

/* NULL without memory, or past the limit. */
static SharedBuffer *shared_buffer_new(const Comm *comm, const Team *node)
{
    const size_t members = (size_t)node->size;
    SharedBuffer *shared = NULL;
    if (open_buffers++ < setting_coll_direct_limit)
        shared = memory_lines(sizeof *shared + members * sizeof(Peer *));
    if (!shared) {
        open_buffers--;
        return NULL;
    }
    shared->step = 1;
    shared->size = node->size;
    shared->me = node->me;
    shared->slot_room = (size_t)setting_coll_whole_bytes;
    shared->slot_bytes = size_round_up(sizeof(Slot) + shared->slot_room, SHARED_APART);
    shared->area_bytes = SHARED_APART + SHARED_SLOTS * shared->slot_bytes;
    shared->share_bytes = (size_t)setting_coll_slice_bytes / members / CACHE_LINE * CACHE_LINE;
    shared->slice_bytes = members * shared->share_bytes;
    shared->mapping_bytes = control_bytes(shared) + members * SHARED_SLICES * shared->slice_bytes;
    shared->topic = context_topic(&comm->contexts[PURPOSE_COLLECTIVE]);
    for (int i = 1; i < node->size; i++)
        shared->others[i - 1] = peer_get(comm_peer(comm, team_rank(node, team_after(node, i))));
    return shared;
}

static bool shared_buffer_map(SharedBuffer *shared, const Peer *owner, const SegmentKey *key)
{
    if (key->size != shared->mapping_bytes || segment_map(owner, key, NULL, &shared->mapping) != RESULT_OK)
        return false;
    shared->processors = shared->mapping;
    shared->areas = (char *)shared->mapping + processors_bytes(shared);
    shared->slices = (char *)shared->mapping + control_bytes(shared);
    shared->processors[shared->me] = sched_getcpu();
    return true;
}

void shared_buffer_close(SharedBuffer *shared)
{
    if (!shared)
        return;
    idle_memory_forget_slices(shared);
    if (shared->mapping)
        munmap(shared->mapping, shared->mapping_bytes);
    open_buffers--;
    free(shared);
}

/* Runs the steps that have been added since the last time. */
static bool run_added(Schedule *schedule)
{
    return !schedule_seal(schedule) && schedule_advance(schedule, true) && !schedule->error;
}

SharedBuffer *shared_buffer_open(Schedule *schedule)
{
    const Team node = team_of_node(schedule->placement);
    if (node.size == 1)
        return NULL;
    SharedBuffer *shared = shared_buffer_new(schedule->comm, &node);
    SegmentKey key = {0};
    const bool created =
        shared && node.me == 0 && segment_create(shared->mapping_bytes, false, &key) == RESULT_OK;
    team_spread(schedule, &node, buffer_of_bytes(&key, sizeof key));
    int64_t mapped = run_added(schedule) && shared &&
                     shared_buffer_map(shared, peer_get(comm_peer(schedule->comm, node.root_rank)), &key);

    schedule->reduction = (Reduction){op_predefined(MPI_MIN), datatype_predefined(MPI_INT64_T)};
    team_allreduce(schedule, &node, &mapped, &mapped, 1);
    const bool agreed = run_added(schedule) && mapped;
    if (created)
        segment_close(&key);
    if (agreed)
        return shared;
    shared_buffer_close(shared);
    return NULL;
}

/* What is awaited. */
typedef struct {
    const SharedBuffer *shared;
    size_t offset;
    uint64_t step;
    int first, end;
} Awaited;

static ALWAYS_INLINE bool arrived(Awaited *awaited)
{
    while (shared_reached(awaited->shared, awaited->first, awaited->offset, awaited->step))
        if (++awaited->first == awaited->end)
            return true;
    return false;
}

/* Whether one of the awaited members probably needs this thread's processor. */
static ALWAYS_INLINE bool in_the_way(const Awaited *awaited)
{
    const SharedBuffer *shared = awaited->shared;
    const int processor = sched_getcpu();
    if (UNLIKELY(atomic_load_explicit(&shared->processors[shared->me], memory_order_relaxed) != processor))
        atomic_store_explicit(&shared->processors[shared->me], processor, memory_order_relaxed);
    for (int member = awaited->first; member < awaited->end; member++)
        if (atomic_load_explicit(&shared->processors[member], memory_order_relaxed) == processor &&
            !shared_reached(shared, member, awaited->offset, awaited->step))
            return true;
    return false;
}

/* Where threads take turns on the cores, members that gave up after the same time could miss each other for
 * ever. So member 0 stays long enough for the others to come round. */
static ALWAYS_INLINE bool spin(Awaited *awaited)
{
    for (uint64_t deadline = 0;;) {
        for (int i = 0; i < SPINS_BETWEEN_CLOCKS; i++) {
            if (arrived(awaited))
                return true;
            cpu_relax();
        }
        const uint64_t now = clock_nanoseconds();
        if (!deadline)
            deadline = now + (uint64_t)setting_coll_spin_microseconds * 1000 /
                                 (awaited->shared->me ? PATIENCE_RATIO : 1);
        if (now >= deadline)
            return false;
        progress_poll_once(TOPIC_NONE);
    }
}

/* With more ranks than cores, a member yields at once while another on its core has yet to arrive. The last
 * one on a core spins, since those that it would yield to wait for the same members. */
void shared_wait(SharedBuffer *shared, size_t offset, uint64_t step, int first, int end)
{
    Awaited awaited = {shared, offset, step, first, end};
    progress_flush();
    for (int yields = 0; yields < OWN_YIELDS; yields++) {
        if (!in_the_way(&awaited)) {
            if (spin(&awaited))
                return;
            break;
        }
        if (yields)
            progress_poll_once(TOPIC_NONE);
        sched_yield();
        if (arrived(&awaited))
            return;
    }
    Waiter waiter = waiter_start(shared->topic);
    while (!arrived(&awaited))
        waiter_step(&waiter);
    waiter_finish(&waiter);
}

NOINLINE void shared_catch_up(SharedBuffer *shared, uint64_t step)
{
    shared_await(shared, 0, step, 0, shared->size);
    shared->finished = shared->step - 1;
    for (int member = 0; member < shared->size; member++) {
        const uint64_t finished = atomic_load_explicit(shared_word(shared, member, 0), memory_order_acquire);
        if (finished < shared->finished)
            shared->finished = finished;
    }
}
