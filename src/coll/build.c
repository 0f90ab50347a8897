/* From a collective to its schedule, and the barrier, which moves no data. */
#include "src/coll/algorithms.h"

static void (*const builders[COLL_KINDS])(Schedule *,
                                          const Collective *) = {[COLL_BARRIER] = barrier_build,
                                                                 [COLL_BCAST] = bcast_build,
                                                                 [COLL_REDUCE] = reduce_build,
                                                                 [COLL_ALLREDUCE] = allreduce_build,
                                                                 [COLL_REDUCE_SCATTER] = reduce_scatter_build,
                                                                 [COLL_SCAN] = scan_build,
                                                                 [COLL_EXSCAN] = scan_build,
                                                                 [COLL_GATHER] = gather_build,
                                                                 [COLL_SCATTER] = gather_build,
                                                                 [COLL_ALLGATHER] = allgather_build,
                                                                 [COLL_ALLTOALL] = alltoall_build,
                                                                 [COLL_NEIGHBOR_ALLGATHER] = neighbors_build,
                                                                 [COLL_NEIGHBOR_ALLTOALL] = neighbors_build};

int schedule_build(Schedule *schedule, const Collective *call)
{
    schedule->reduction = call->reduction;
    builders[call->kind](schedule, call);
    return schedule_seal(schedule);
}

static void report_to_root(Schedule *schedule, const Team *team)
{
    if (team->direct)
        schedule_add(schedule, (Step){.kind = STEP_NODE_REDUCE, .rank = team->root});
    else
        pieces_gather(schedule, team, &(Pieces){0});
}

static void disseminate(Schedule *schedule, const Team *team)
{
    for (int64_t distance = 1; distance < team->size; distance *= 2) {
        schedule_receive(schedule, team, team_after(team, -distance), (Buffer){0});
        schedule_send(schedule, team, team_after(team, distance), (Buffer){0});
        schedule_wait(schedule);
    }
}

/* Rank 0 of each group of an intercommunicator sends to the other. */
static void swap_between_groups(Schedule *schedule, Buffer own, Buffer remote)
{
    if (schedule->placement->rank != 0)
        return;
    const Team others = schedule_partners(schedule);
    schedule_receive(schedule, &others, 0, remote);
    schedule_send(schedule, &others, 0, own);
    schedule_wait(schedule);
}

void barrier_build(Schedule *schedule, UNUSED const Collective *call)
{
    const Levels levels = schedule_levels(schedule, 0);
    report_to_root(schedule, &levels.node);
    if (levels.leads && schedule->remote_size) {
        report_to_root(schedule, &levels.leaders);
        swap_between_groups(schedule, (Buffer){0}, (Buffer){0});
        team_spread(schedule, &levels.leaders, (Buffer){0});
    } else if (levels.leads) {
        disseminate(schedule, &levels.leaders);
    }
    team_spread(schedule, &levels.node, (Buffer){0});
}

void groups_swap_reductions(Schedule *schedule, const void *in, void *out, int64_t count)
{
    void *own = schedule->placement->rank == 0 ? schedule_scratch_elements(schedule, count) : NULL;
    group_reduce(schedule, 0, in, own, count);
    swap_between_groups(schedule, schedule_elements(schedule, own, 0, count),
                        schedule_elements(schedule, out, 0, count));
}
