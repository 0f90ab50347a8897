/* Broadcasts. MPI_Bcast first passes the root's size down a tree, with the data if that is short. A rank that
 * gave another size follows the root's, so it alone fails and nobody hangs. */
#include "src/coll/algorithms.h"
#include "src/coll/choice.h"
#include "src/core/settings.h"

static void send_to_children(Schedule *schedule, const Team *team, const Tree *tree, Buffer data)
{
    for (int i = tree->count - 1; i >= 0; i--)
        schedule_send(schedule, team, tree->children[i].member, data);
}

static void bcast_tree(Schedule *schedule, const Team *team, Buffer data)
{
    Tree tree;
    tree_make(&tree, team->size, team->me, team->root);
    if (tree.parent.member >= 0)
        schedule_receive(schedule, team, tree.parent.member, data);
    schedule_wait(schedule);
    send_to_children(schedule, team, &tree, data);
    schedule_wait(schedule);
}

static void bcast_scatter(Schedule *schedule, const Team *team, Buffer data)
{
    const int positions = team_position(team, team->size) - team_position(team, 0);
    const Pieces pieces = {.base = data.base,
                           .unit = ((int64_t)data.size + positions - 1) / positions,
                           .total = (int64_t)data.size,
                           .start = team_position(team, 0),
                           .root_has_all = true};
    pieces_scatter(schedule, team, &pieces);
    pieces_allgather(schedule, team, &pieces);
}

static void bcast_chain(Schedule *schedule, const Team *team, Buffer data)
{
    const size_t chunk = (size_t)setting_coll_chunk_bytes;
    for (size_t offset = 0; offset == 0 || offset < data.size; offset += chunk) {
        const Buffer part =
            buffer_of_bytes(address_plus(data.base, (int64_t)offset), size_min(chunk, data.size - offset));
        if (team->me != team->root)
            schedule_receive(schedule, team, team_after(team, -1), part);
        schedule_wait(schedule);
        if (team_after(team, 1) != team->root)
            schedule_send(schedule, team, team_after(team, 1), part);
    }
    schedule_wait(schedule);
}

void team_spread(Schedule *schedule, const Team *team, Buffer data)
{
    if (team->size == 1)
        return;
    if (team->direct) {
        schedule_add(schedule, (Step){.kind = STEP_NODE_BCAST, .rank = team->root, .buffer = data});
        return;
    }
    const int algorithm = choice_make(schedule, CHOICE_BCAST, team->size, data.size);
    if (algorithm == BCAST_TREE) {
        bcast_tree(schedule, team, data);
        return;
    }

    /* Ranks may have different datatypes, so pieces are cut from the packed bytes. */
    const Buffer packed =
        data.layout ? buffer_of_bytes(schedule_scratch(schedule, data.size), data.size) : data;
    if (team->me == team->root)
        schedule_copy(schedule, packed, data);
    if (algorithm == BCAST_CHAIN)
        bcast_chain(schedule, team, packed);
    else
        bcast_scatter(schedule, team, packed);
    if (team->me != team->root)
        schedule_copy(schedule, data, packed);
}

void group_spread(Schedule *schedule, int root, Buffer data)
{
    const Levels levels = schedule_levels(schedule, root);
    if (levels.leads)
        team_spread(schedule, &levels.leaders, data);
    team_spread(schedule, &levels.node, data);
}

static bool rides_in_header(uint64_t size)
{
    return size <= (uint64_t)setting_coll_header_bytes;
}

static Buffer header_message(const BcastPlan *plan)
{
    return buffer_of_bytes(plan->header,
                           sizeof *plan->header + (rides_in_header(plan->size) ? plan->size : 0));
}

static Buffer header_data(const BcastPlan *plan)
{
    return buffer_of_bytes(plan->header + 1, plan->size);
}

static Levels plan_levels(const Schedule *schedule)
{
    return schedule_levels(schedule, schedule->remote_size ? 0 : schedule->bcast.root);
}

static void forward_header(Schedule *schedule, const Team *team)
{
    Tree tree;
    tree_make(&tree, team->size, team->me, team->root);
    send_to_children(schedule, team, &tree, header_message(&schedule->bcast));
}

/* The steps of a rank that has the header. */
static void build_after_header(Schedule *schedule, bool is_root)
{
    const BcastPlan *plan = &schedule->bcast;
    const Levels levels = plan_levels(schedule);
    if (levels.leads)
        forward_header(schedule, &levels.leaders);
    if (!levels.node.direct)
        forward_header(schedule, &levels.node);

    Buffer data = plan->data;
    if (rides_in_header(plan->size)) {
        data = header_data(plan);
        if (levels.node.direct)
            team_spread(schedule, &levels.node, data);
    } else {
        if (plan->size != data.size)
            data = buffer_of_bytes(schedule_scratch(schedule, plan->size), plan->size);
        if (schedule->remote_size && schedule->placement->rank == 0) {
            const Team others = schedule_partners(schedule);
            schedule_receive(schedule, &others, plan->root, data);
        }
        schedule_wait(schedule);
        group_spread(schedule, levels.leaders.root_rank, data);
    }
    if (!is_root)
        schedule_copy(schedule, plan->data, data);
}

void bcast_follow_root(Schedule *schedule)
{
    BcastPlan *plan = &schedule->bcast;
    if (*plan->header == plan->size)
        return;
    plan->size = *plan->header;
    schedule->count = schedule->next + 1;
    build_after_header(schedule, false);
    const int error = schedule_seal(schedule);
    if (error) {
        schedule->error = error;
        schedule->count = schedule->next + 1;
    }
}

static void receive_header(Schedule *schedule, const Levels *levels)
{
    const BcastPlan *plan = &schedule->bcast;
    Team team = levels->leads ? levels->leaders : levels->node;
    Tree tree;
    tree_make(&tree, team.size, team.me, team.root);
    if (tree.parent.member < 0) {
        team = schedule_partners(schedule);
        tree.parent.member = plan->root;
    }
    const Buffer room =
        buffer_of_bytes(plan->header, sizeof *plan->header + (size_t)setting_coll_header_bytes);
    schedule_transfer(schedule, STEP_RECEIVE_ANY_SIZE, &team, tree.parent.member, room);
    schedule_wait(schedule);
    schedule_add(schedule, (Step){.kind = STEP_FOLLOW_ROOT});
}

void bcast_build(Schedule *schedule, const Collective *call)
{
    if (call->root == MPI_PROC_NULL)
        return;
    BcastPlan *plan = &schedule->bcast;
    const Buffer data = blocks_at(&call->receive, 0);
    uint64_t *header = schedule_scratch(schedule, sizeof *header + (size_t)setting_coll_header_bytes);
    if (!header)
        return;
    *header = data.size;
    *plan = (BcastPlan){data, call->root, header, data.size};

    const bool is_root = call->root == (schedule->remote_size ? MPI_ROOT : schedule->placement->rank);
    if (is_root && rides_in_header(data.size))
        schedule_copy(schedule, header_data(plan), data);
    if (call->root == MPI_ROOT) {
        const Team others = schedule_partners(schedule);
        schedule_send(schedule, &others, 0, header_message(plan));
        if (!rides_in_header(data.size))
            schedule_send(schedule, &others, 0, data);
        return;
    }
    const Levels levels = plan_levels(schedule);
    if (levels.node.direct && !levels.leads) {
        team_spread(schedule, &levels.node, data);
        return;
    }
    if (!is_root)
        receive_header(schedule, &levels);
    build_after_header(schedule, is_root);
}
