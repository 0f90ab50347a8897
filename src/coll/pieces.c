/* Moves the pieces of one vector of bytes among the members of a team. Empty pieces are sent too, so that the
 * pattern of messages does not depend on sizes. */
#include "src/coll/algorithms.h"
#include "src/coll/choice.h"

Buffer pieces_of(const Pieces *pieces, const Team *team, int first, int end)
{
    const int64_t offset = pieces_offset(pieces, team_position(team, first));
    return buffer_of_bytes(address_plus(pieces->base, offset),
                           (size_t)(pieces_offset(pieces, team_position(team, end)) - offset));
}

Pieces pieces_of_blocks(Schedule *schedule, const Blocks *blocks, int count, const int *order, int64_t scale)
{
    if (blocks->shape == BLOCKS_EVEN)
        return (Pieces){.unit = blocks->count * scale, .total = blocks->count * scale * count};
    int64_t *offsets = schedule_scratch(schedule, ((size_t)count + 1) * sizeof *offsets);
    if (!offsets)
        return (Pieces){0};
    offsets[0] = 0;
    for (int i = 0; i < count; i++)
        offsets[i + 1] = offsets[i] + blocks_count(blocks, order ? order[i] : i) * scale;
    return (Pieces){.offsets = offsets, .total = offsets[count]};
}

static void cross_edge(Schedule *schedule, StepKind kind, const Team *team, Edge edge, const Pieces *pieces)
{
    if (edge.member >= 0)
        schedule_transfer(schedule, kind, team, edge.member, pieces_of(pieces, team, edge.first, edge.end));
}

void pieces_gather(Schedule *schedule, const Team *team, const Pieces *pieces)
{
    Tree tree;
    tree_make(&tree, team->size, team->me, team->root);
    for (int i = 0; i < tree.count; i++)
        cross_edge(schedule, STEP_RECEIVE, team, tree.children[i], pieces);
    schedule_wait(schedule);
    cross_edge(schedule, STEP_SEND, team, tree.parent, pieces);
    schedule_wait(schedule);
}

void pieces_scatter(Schedule *schedule, const Team *team, const Pieces *pieces)
{
    Tree tree;
    tree_make(&tree, team->size, team->me, team->root);
    cross_edge(schedule, STEP_RECEIVE, team, tree.parent, pieces);
    schedule_wait(schedule);
    for (int i = tree.count - 1; i >= 0; i--)
        cross_edge(schedule, STEP_SEND, team, tree.children[i], pieces);
    schedule_wait(schedule);
}

/* The pieces of `count` members from `first` on. Where they wrap round they go as two messages, which saves
 * rotating the vector. */
static void transfer_arc(Schedule *schedule, StepKind kind, const Team *team, int member,
                         const Pieces *pieces, int first, int count)
{
    if (pieces->root_has_all && (kind == STEP_SEND ? member : team->me) == team->root)
        return;
    const int before_end = count < team->size - first ? count : team->size - first;
    schedule_transfer(schedule, kind, team, member, pieces_of(pieces, team, first, first + before_end));
    if (before_end < count)
        schedule_transfer(schedule, kind, team, member, pieces_of(pieces, team, 0, count - before_end));
}

static void allgather_bruck(Schedule *schedule, const Team *team, const Pieces *pieces)
{
    for (int held = 1; held < team->size;) {
        const int count = held < team->size - held ? held : team->size - held;
        const int source = team_after(team, held);
        transfer_arc(schedule, STEP_RECEIVE, team, source, pieces, source, count);
        transfer_arc(schedule, STEP_SEND, team, team_after(team, -held), pieces, team->me, count);
        schedule_wait(schedule);
        held += count;
    }
}

static void allgather_ring(Schedule *schedule, const Team *team, const Pieces *pieces)
{
    for (int round = 0; round < team->size - 1; round++) {
        transfer_arc(schedule, STEP_RECEIVE, team, team_after(team, -1), pieces, team_after(team, -round - 1),
                     1);
        transfer_arc(schedule, STEP_SEND, team, team_after(team, 1), pieces, team_after(team, -round), 1);
        schedule_wait(schedule);
    }
}

void pieces_allgather(Schedule *schedule, const Team *team, const Pieces *pieces)
{
    if (choice_make(schedule, CHOICE_ALLGATHER, team->size, (size_t)pieces->total) == ALLGATHER_RING)
        allgather_ring(schedule, team, pieces);
    else
        allgather_bruck(schedule, team, pieces);
}
