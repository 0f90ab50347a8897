/* All-to-all exchanges, among all ranks or among the neighbours of a topology. */
#include "src/coll/algorithms.h"
#include "src/coll/choice.h"
#include "src/core/settings.h"

/* A layout that picks blocks out of an array, so that a round of Bruck's algorithm is a few steps. */
typedef struct {
    Layout layout;
    size_t block;
    size_t bit;           /* picks the blocks whose index has this bit */
    size_t mirror, count; /* without `bit`, block i is at (mirror - i) modulo count */
} Selection;

static void selection_copy(const Layout *layout, char *base, size_t offset, size_t size, char *packed,
                           bool packing)
{
    const Selection *selection = CONTAINER_OF(layout, Selection, layout);
    const size_t run = selection->bit ? selection->bit * selection->block : selection->block;
    while (size) {
        const size_t index = offset / run, within = offset % run, length = size_min(size, run - within);
        const size_t place = selection->bit
                                 ? 2 * index + 1
                                 : (selection->mirror + selection->count - index) % selection->count;
        char *scattered = base + place * run + within;
        bytes_copy(packing ? packed : scattered, packing ? scattered : packed, length);
        packed += length;
        offset += length;
        size -= length;
    }
}

static void selection_pack(const Layout *layout, const void *base, size_t offset, size_t size, void *packed)
{
    selection_copy(layout, (char *)base, offset, size, packed, true);
}

static void selection_unpack(const Layout *layout, void *base, size_t offset, size_t size, const void *packed)
{
    selection_copy(layout, base, offset, size, (char *)packed, false);
}

static Buffer select_blocks(Schedule *schedule, void *base, size_t count, Selection wanted)
{
    Selection *selection = schedule_scratch(schedule, sizeof *selection);
    if (!selection)
        return (Buffer){0};
    *selection = wanted;
    selection->layout = (Layout){selection_pack, selection_unpack};
    return (Buffer){base, count * wanted.block, &selection->layout};
}

static void alltoall_bruck(Schedule *schedule, const Team *team, const Blocks *send, const Blocks *receive)
{
    const size_t size = (size_t)team->size, me = (size_t)team->me, block = blocks_at(receive, 0).size;
    void *held = schedule_scratch(schedule, size * block);
    void *arriving = schedule_scratch(schedule, size * block);

    /* Block i of `held` has to travel i places backwards, by the powers of two in i. */
    const Buffer whole = buffer_of_bytes(arriving, size * block);
    schedule_copy(schedule, whole, blocks_joined(send, team->size));
    schedule_copy(
        schedule,
        select_blocks(schedule, held, size, (Selection){.block = block, .mirror = me, .count = size}), whole);
    for (size_t bit = 1; bit < size; bit *= 2) {
        const size_t rest = size % (2 * bit), count = size / (2 * bit) * bit + (rest > bit ? rest - bit : 0);
        const Buffer moving = select_blocks(schedule, held, count, (Selection){.block = block, .bit = bit});
        const Buffer arrived = buffer_of_bytes(arriving, moving.size);
        schedule_receive(schedule, team, team_after(team, (int64_t)bit), arrived);
        schedule_send(schedule, team, team_after(team, -(int64_t)bit), moving);
        schedule_wait(schedule);
        schedule_copy(schedule, moving, arrived);
    }

    /* Block i now comes from the rank i places on. */
    const int later = team->size - team->me;
    Blocks from_me = *receive;
    from_me.base = address_plus(receive->base, team->me * receive->count * receive->type->extent);
    schedule_copy(schedule, blocks_joined(&from_me, later), buffer_of_bytes(held, (size_t)later * block));
    schedule_copy(schedule, blocks_joined(receive, team->me),
                  buffer_of_bytes(address_plus(held, later * (int64_t)block), me * block));
}

/* In turn t, the ranks that add up to t exchange. Returns -1 if this rank sits it out. */
static int partner_in_turn(const Schedule *schedule, const Team *team, int64_t turn, int turns)
{
    const int partner = (int)((turn + turns - schedule->placement->rank) % turns);
    return turn < turns && partner < team->size && partner != team->me ? partner : -1;
}

/* The most that one round takes out of an in-place buffer. */
static size_t largest_round(const Schedule *schedule, const Team *team, const Blocks *blocks)
{
    size_t largest = 0, bytes = 0;
    for (int turn = 0; turn < team->size; turn++) {
        const int partner = partner_in_turn(schedule, team, turn, team->size);
        bytes =
            (turn % setting_coll_few_ranks ? bytes : 0) + (partner < 0 ? 0 : blocks_at(blocks, partner).size);
        largest = size_max(largest, bytes);
    }
    return largest;
}

static void alltoall_pairwise(Schedule *schedule, const Team *team, const Blocks *send, const Blocks *receive)
{
    const bool in_place = send == receive;
    const int turns = team->size > schedule->placement->size ? team->size : schedule->placement->size;
    /* Among many ranks, varying exchanges are often sparse. */
    const bool skip_empty = !schedule->exact && turns > setting_coll_few_ranks;
    void *spare = in_place ? schedule_scratch(schedule, largest_round(schedule, team, receive)) : NULL;
    for (int64_t first = 0; first < turns; first += setting_coll_few_ranks) {
        void *free_room = spare;
        schedule_wait(schedule);
        for (int64_t turn = first; turn < first + setting_coll_few_ranks && turn < turns; turn++) {
            const int partner = partner_in_turn(schedule, team, turn, turns);
            if (partner < 0)
                continue;
            const Buffer arriving = blocks_at(receive, partner);
            const Buffer leaving =
                in_place ? buffer_of_bytes(free_room, arriving.size) : blocks_at(send, partner);
            if (in_place) {
                schedule_copy(schedule, leaving, arriving);
                free_room = address_plus(free_room, (int64_t)leaving.size);
            }
            if (arriving.size || !skip_empty)
                schedule_receive(schedule, team, partner, arriving);
            if (leaving.size || !skip_empty)
                schedule_send(schedule, team, partner, leaving);
        }
    }
    if (!team->remote)
        schedule_copy(schedule, blocks_at(receive, team->me), blocks_at(send, team->me));
}

void alltoall_build(Schedule *schedule, const Collective *call)
{
    const Team team = schedule_partners(schedule);
    const Blocks *receive = &call->receive, *send = blocks_in_place(&call->send) ? receive : &call->send;
    schedule->exact = receive->shape == BLOCKS_EVEN;
    if (schedule->exact && !team.remote) {
        const size_t bytes = blocks_joined(receive, team.size).size;
        if (choice_make(schedule, CHOICE_ALLTOALL, team.size, bytes) == ALLTOALL_BRUCK) {
            alltoall_bruck(schedule, &team, send, receive);
            return;
        }
        if (choice_depends_on_size(schedule, CHOICE_ALLTOALL, team.size, bytes)) {
            schedule_rehearse(schedule, bytes);
            alltoall_bruck(schedule, &team, send, receive);
            schedule_end_rehearsal(schedule);
        }
    }
    alltoall_pairwise(schedule, &team, send, receive);
}

void neighbors_build(Schedule *schedule, const Collective *call)
{
    const Team team = schedule_partners(schedule);
    const Neighbors *neighbors = call->neighbors;
    schedule->exact = false;
    for (int i = 0; i < neighbors->in_degree; i++)
        if (neighbors->sources[i] != MPI_PROC_NULL)
            schedule_receive(schedule, &team, neighbors->sources[i], blocks_at(&call->receive, i));
    for (int turn = 0; turn < neighbors->out_degree; turn++) {
        /* Both neighbours along a short periodic dimension are one rank. What goes up has to arrive from
         * below, which is the receive that it posted first. */
        const int i = neighbors->opposed ? turn ^ 1 : turn;
        if (neighbors->destinations[i] != MPI_PROC_NULL)
            schedule_send(schedule, &team, neighbors->destinations[i],
                          blocks_at(&call->send, call->kind == COLL_NEIGHBOR_ALLGATHER ? 0 : i));
    }
}
