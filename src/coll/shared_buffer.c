/* Making and freeing a shared buffer. */
#include "src/coll/shared_buffer.h"

#include "endpoints/base/memory.h"
#include "endpoints/transport/shm/segment.h"
#include "src/coll/algorithms.h"
#include "src/coll/shared_pair.h"
#include "src/comm/comm.h"
#include "src/core/settings.h"
#include "src/environment/hardware.h"

#include <sched.h>
#include <sys/mman.h>

enum {
    PAGE_BYTES = 4096,
    PART_BYTES_LEAST = 256, /* of a slice for each member, and of a share */
    FORMULAS = 5,
};

static _Atomic int64_t open_buffers;

/* The mapping: SharedHeader | processors | awaited | locations | areas | slices | shares. */
static size_t numbers_bytes(const SharedBuffer *shared)
{
    return size_round_up((size_t)shared->size * sizeof(int), SHARED_APART);
}

static size_t locations_offset(const SharedBuffer *shared)
{
    return sizeof(SharedHeader) + 2 * numbers_bytes(shared);
}

static size_t areas_offset(const SharedBuffer *shared)
{
    return locations_offset(shared) + size_round_up((size_t)shared->size * sizeof(Location), SHARED_APART);
}

static size_t slices_offset(const SharedBuffer *shared)
{
    return size_round_up(areas_offset(shared) + (size_t)shared->size * shared->area_bytes, PAGE_BYTES);
}

static size_t shares_offset(const SharedBuffer *shared)
{
    return slices_offset(shared) + ((size_t)shared->size + 1) * SHARED_SLICES * shared->slice_bytes;
}

static size_t part_of_slice(size_t parts)
{
    return size_max((size_t)setting_coll_slice_bytes / parts / CACHE_LINE * CACHE_LINE, PART_BYTES_LEAST);
}

static void choose_sizes(SharedBuffer *shared)
{
    const size_t members = (size_t)shared->size;
    shared->slice_bytes = members * part_of_slice(members);
    shared->share_room = part_of_slice(members - 1);
    /* What fits a slot would also fit a slice, or the shares. */
    shared->slot_room = size_min((size_t)setting_coll_whole_bytes,
                                 size_min(shared->slice_bytes, (members - 1) * shared->share_room));
    shared->slot_bytes = size_round_up(sizeof(Slot) + shared->slot_room, SHARED_APART);
    shared->area_bytes = AREA_SLOTS + SHARED_SLOTS * shared->slot_bytes;
    shared->share_bytes = sizeof(Share) + shared->share_room;
    shared->mapping_bytes = shares_offset(shared) + members * (members - 1) * shared->share_bytes;
}

/* NULL without memory, or past the limit. Its arrays follow it, the last being room for an order of the
 * members. */
static SharedBuffer *shared_buffer_new(const Schedule *schedule, const Team *node)
{
    const size_t members = (size_t)node->size;
    const size_t each = sizeof(Partner) + sizeof(char *) + (2 * FORMULAS + 1) * sizeof(int16_t);
    SharedBuffer *shared = NULL;
    if (open_buffers++ < setting_coll_direct_limit)
        shared = memory_lines(sizeof *shared + members * each);
    if (!shared) {
        open_buffers--;
        return NULL;
    }
    shared->step = 1;
    shared->size = node->size;
    shared->me = node->me;
    shared->flat = node->size <= setting_coll_fan_in;
    shared->comm = schedule->comm;
    shared->placement = schedule->placement;
    shared->topic = context_topic(&shared->comm->contexts[PURPOSE_COLLECTIVE]);
    choose_sizes(shared);
    shared->partners = (Partner *)(shared + 1);
    shared->operands = (const char **)(shared->partners + members);
    Formula *formulas[FORMULAS] = {&shared->ordered.own, &shared->ordered.top, &shared->by_location.own,
                                   &shared->by_location.top, &shared->all};
    for (size_t i = 0; i < FORMULAS; i++)
        formulas[i]->terms = (int16_t *)(shared->operands + members) + 2 * i * members;
    for (int member = 0; member < node->size; member++)
        shared->partners[member] = (Partner){peer_get(comm_peer(shared->comm, team_rank(node, member))),
                                             .outgoing = member < node->me};
    return shared;
}

static bool shared_buffer_map(SharedBuffer *shared, const Peer *owner, const SegmentKey *key)
{
    void *mapping;
    if (key->size != shared->mapping_bytes ||
        segment_map(owner, key, (SegmentPart){0}, &mapping) != RESULT_OK)
        return false;
    shared->header = mapping;
    shared->processors = (_Atomic int *)(shared->header + 1);
    shared->awaited = address_plus(shared->header + 1, (int64_t)numbers_bytes(shared));
    shared->locations = address_plus(mapping, (int64_t)locations_offset(shared));
    shared->areas = (char *)mapping + areas_offset(shared);
    shared->slices = (char *)mapping + slices_offset(shared);
    shared->shares = (char *)mapping + shares_offset(shared);
    shared->processors[shared->me] = sched_getcpu();
    if (!shared->flat)
        hardware_locate(HARDWARE_AS_BOUND, shared->locations[shared->me].instances);
    return true;
}

/* Once all the members have given their locations. */
static void make_trees(SharedBuffer *shared)
{
    NodeShape shape = {shared->size, (int)setting_coll_fan_in, shared->locations, NULL};
    int16_t *order = shared->all.terms + 2 * (size_t)shared->size;
    formula_of_all(&shared->all, shared->size);
    node_tree_make(&shared->ordered, &shape, shared->me);
    node_order_by_location(shared->locations, shared->size, order);
    shape.order = order;
    node_tree_make(&shared->by_location, &shape, shared->me);
}

void shared_buffer_close(SharedBuffer *shared)
{
    if (!shared)
        return;
    idle_memory_forget_slices(shared);
    if (shared->header)
        munmap(shared->header, shared->mapping_bytes);
    open_buffers--;
    free(shared);
}

void shared_buffer_detach(SharedBuffer *shared)
{
    idle_memory_replace_mapping(shared);
    shared->detached = true;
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
    SharedBuffer *shared = shared_buffer_new(schedule, &node);
    SegmentKey key = {0};
    const bool created = shared && node.me == 0 && segment_create(shared->mapping_bytes, &key) == RESULT_OK;
    team_spread(schedule, &node, buffer_of_bytes(&key, sizeof key));
    int64_t mapped = run_added(schedule) && shared &&
                     shared_buffer_map(shared, peer_get(comm_peer(schedule->comm, node.root_rank)), &key);

    schedule->reduction = (Reduction){op_predefined(MPI_MIN), datatype_predefined(MPI_INT64_T)};
    team_allreduce(schedule, &node, &mapped, &mapped, 1);
    const bool agreed = run_added(schedule) && mapped;
    if (created)
        segment_close(&key);
    if (!agreed || !shared) {
        shared_buffer_close(shared);
        return NULL;
    }
    make_trees(shared);
    return shared;
}
