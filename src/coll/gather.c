/* Gather, scatter and allgather, with their varying forms. A scatter is a gather run backwards. */
#include "src/coll/algorithms.h"
#include "src/coll/choice.h"
#include "src/core/settings.h"

/* Copies towards `gathered` in a gather, and away from it in a scatter. */
static void copy_along(Schedule *schedule, bool gathering, Buffer gathered, Buffer scattered)
{
    schedule_copy(schedule, gathering ? gathered : scattered, gathering ? scattered : gathered);
}

/* Whether the blocks already lie as the pieces do. */
static bool lie_packed(const Blocks *blocks, int count, const int *order, const Pieces *pieces)
{
    if (order || !blocks->type->dense)
        return false;
    for (int i = 0; blocks->shape != BLOCKS_EVEN && i < count; i++)
        if (blocks_count(blocks, i) &&
            numbers_at(blocks->displacements, i) * blocks->type->size != pieces_offset(pieces, i))
            return false;
    return true;
}

/* Gives the pieces their memory: the blocks' own if that will do, and then it returns true. */
static bool place_pieces(Schedule *schedule, const Blocks *blocks, int count, const int *order,
                         Pieces *pieces)
{
    const bool packed = lie_packed(blocks, count, order, pieces);
    pieces->base = packed ? address_plus(blocks->base, blocks->type->true_lb)
                          : schedule_scratch(schedule, (size_t)pieces->total);
    return packed;
}

static Buffer piece_at(const Pieces *pieces, int position)
{
    return pieces_of(pieces, &(Team){0}, position, position + 1);
}

/* Copies between all blocks and their pieces. */
static void copy_blocks(Schedule *schedule, bool to_blocks, const Blocks *blocks, int count, const int *order,
                        const Pieces *pieces)
{
    if (blocks->shape == BLOCKS_EVEN && !order) {
        copy_along(schedule, to_blocks, blocks_joined(blocks, count),
                   buffer_of_bytes(pieces->base, (size_t)pieces->total));
        return;
    }
    for (int i = 0; i < count; i++)
        copy_along(schedule, to_blocks, blocks_at(blocks, order ? order[i] : i), piece_at(pieces, i));
}

static void gather_linear(Schedule *schedule, bool gathering, const Blocks *all, const Blocks *own, int root)
{
    const Team partners = schedule_partners(schedule);
    if (root != partners.me && root != MPI_ROOT) {
        schedule_transfer(schedule, gathering ? STEP_SEND : STEP_RECEIVE, &partners, root, blocks_at(own, 0));
        return;
    }
    for (int rank = 0; rank < partners.size; rank++) {
        if (rank == partners.me)
            continue;
        schedule_pace(schedule);
        schedule_transfer(schedule, gathering ? STEP_RECEIVE : STEP_SEND, &partners, rank,
                          blocks_at(all, rank));
    }
    if (!partners.remote && !blocks_in_place(own))
        copy_along(schedule, gathering, blocks_at(all, root), blocks_at(own, 0));
}

/* Gives the pieces memory for the subtree of a rank that is not the root. */
static void place_subtree(Schedule *schedule, const Levels *levels, Pieces *pieces)
{
    const Team *team = levels->leads ? &levels->leaders : &levels->node;
    Tree tree;
    tree_make(&tree, team->size, team->me, team->root);
    const size_t size = pieces_of(pieces, team, tree.parent.first, tree.parent.end).size;
    pieces->base = address_plus(schedule_scratch(schedule, size),
                                -pieces_offset(pieces, team_position(team, tree.parent.first)));
}

static void gather_tree(Schedule *schedule, bool gathering, const Blocks *all, const Blocks *own, int root)
{
    const int size = schedule->placement->size;
    const bool is_root = root == schedule->placement->rank;
    const Levels levels = schedule_levels(schedule, root);
    const Blocks *known = is_root ? all : own;
    Pieces pieces = pieces_of_blocks(schedule, known, size, NULL, known->type->size);
    bool staged = false;
    if (is_root)
        staged = !place_pieces(schedule, all, size, levels.order, &pieces);
    else
        place_subtree(schedule, &levels, &pieces);
    const Buffer piece = piece_at(&pieces, team_position(&levels.node, levels.node.me));

    if (gathering) {
        schedule_copy(schedule, piece, blocks_in_place(own) ? blocks_at(all, root) : blocks_at(own, 0));
        pieces_gather(schedule, &levels.node, &pieces);
        if (levels.leads)
            pieces_gather(schedule, &levels.leaders, &pieces);
    }
    if (staged)
        copy_blocks(schedule, gathering, all, size, levels.order, &pieces);
    if (!gathering) {
        if (levels.leads)
            pieces_scatter(schedule, &levels.leaders, &pieces);
        pieces_scatter(schedule, &levels.node, &pieces);
        if (!blocks_in_place(own))
            schedule_copy(schedule, blocks_at(own, 0), piece);
    }
}

void gather_build(Schedule *schedule, const Collective *call)
{
    if (call->root == MPI_PROC_NULL)
        return;
    const bool gathering = call->kind == COLL_GATHER;
    const Blocks *all = gathering ? &call->receive : &call->send;
    const Blocks *own = gathering ? &call->send : &call->receive;
    const Placement *placement = schedule->placement;
    /* Only the root knows varying counts, so nobody else can forward those blocks. */
    schedule->exact = all->shape == BLOCKS_EVEN;
    if (schedule->exact && !schedule->remote_size) {
        const size_t block = blocks_at(call->root == placement->rank ? all : own, 0).size;
        const size_t bytes = size_min(block, INT32_MAX) * (size_t)placement->size;
        if (choice_make(schedule, CHOICE_GATHER, placement->size, bytes) == GATHER_TREE) {
            gather_tree(schedule, gathering, all, own, call->root);
            return;
        }
        if (choice_depends_on_size(schedule, CHOICE_GATHER, placement->size, bytes)) {
            schedule_rehearse(schedule, ANY_LONG_SIZE);
            gather_tree(schedule, gathering, all, own, call->root);
            schedule_end_rehearsal(schedule);
        }
    }
    gather_linear(schedule, gathering, all, own, call->root);
}

static void allgather_by_levels(Schedule *schedule, const Levels *levels, const Pieces *pieces)
{
    pieces_gather(schedule, &levels->node, pieces);
    if (levels->leads)
        pieces_allgather(schedule, &levels->leaders, pieces);
    team_spread(schedule, &levels->node, buffer_of_bytes(pieces->base, (size_t)pieces->total));
}

/* Rank 0 of each group collects the other group's blocks, whose counts it knows, and passes them on. */
static void allgather_between_groups(Schedule *schedule, const Collective *call, const Pieces *pieces)
{
    const Team others = schedule_partners(schedule);
    schedule_send(schedule, &others, 0, blocks_at(&call->send, 0));
    for (int rank = 0; schedule->placement->rank == 0 && rank < others.size; rank++) {
        schedule_receive(schedule, &others, rank, piece_at(pieces, rank));
        schedule_pace(schedule);
    }
    schedule_wait(schedule);
    group_spread(schedule, 0, buffer_of_bytes(pieces->base, (size_t)pieces->total));
}

static void allgather_within_group(Schedule *schedule, const Collective *call, const Levels *levels,
                                   const Pieces *pieces)
{
    const size_t total = (size_t)pieces->total;
    if (levels->leaders.runs
            ? pieces->total > setting_coll_short_bytes
            : choice_depends_on_size(schedule, CHOICE_ALLGATHER, levels->leaders.size, total)) {
        schedule_rehearse(schedule, total);
        allgather_by_levels(schedule, levels, pieces);
        schedule_end_rehearsal(schedule);
    }
    schedule_copy(schedule, piece_at(pieces, team_position(&levels->node, levels->node.me)),
                  blocks_in_place(&call->send) ? blocks_at(&call->receive, schedule->placement->rank)
                                               : blocks_at(&call->send, 0));
    allgather_by_levels(schedule, levels, pieces);
}

void allgather_build(Schedule *schedule, const Collective *call)
{
    const Blocks *all = &call->receive;
    const int count = schedule_partners(schedule).size;
    const Levels levels = schedule_levels(schedule, 0);
    const int *order = schedule->remote_size ? NULL : levels.order;
    Pieces pieces = pieces_of_blocks(schedule, all, count, order, all->type->size);
    const bool staged = !place_pieces(schedule, all, count, order, &pieces);
    if (schedule->remote_size)
        allgather_between_groups(schedule, call, &pieces);
    else
        allgather_within_group(schedule, call, &levels, &pieces);
    if (staged)
        copy_blocks(schedule, true, all, count, order, &pieces);
}
