/* Reduce, allreduce and reduce-scatter: within each node, between the nodes' leaders, and between groups. */
#include "src/coll/algorithms.h"
#include "src/coll/choice.h"
#include "src/core/settings.h"

static void reduce_by_levels(Schedule *schedule, int root, const void *in, void *out, int64_t count)
{
    const Levels levels = schedule_levels(schedule, root);
    if (levels.node.size > 1) {
        const bool relays = levels.leads && root != schedule->placement->rank;
        void *partial = relays ? schedule_scratch_elements(schedule, count) : out;
        team_reduce(schedule, &levels.node, in, partial, count);
        in = partial;
    }
    if (levels.leads)
        team_reduce(schedule, &levels.leaders, in, out, count);
}

void group_reduce(Schedule *schedule, int root, const void *in, void *out, int64_t count)
{
    const int64_t bytes = count * schedule->reduction.type->size;
    if (bytes > setting_coll_short_bytes && schedule->placement->size > 2 && !schedule->remote_size) {
        schedule_rehearse(schedule, ANY_LONG_SIZE);
        reduce_by_levels(schedule, root, NULL, NULL, 0);
        schedule_end_rehearsal(schedule);
    }
    reduce_by_levels(schedule, root, in, out, count);
}

void reduce_build(Schedule *schedule, const Collective *call)
{
    const int64_t count = call->send.count;
    if (!schedule->remote_size) {
        group_reduce(schedule, call->root, collective_input(call), call->receive.base, count);
        return;
    }
    const Team others = schedule_partners(schedule);
    if (call->root == MPI_ROOT) {
        schedule_receive(schedule, &others, 0, blocks_at(&call->receive, 0));
    } else if (call->root != MPI_PROC_NULL) {
        const bool leads = schedule->placement->rank == 0;
        void *sum = leads ? schedule_scratch_elements(schedule, count) : NULL;
        group_reduce(schedule, 0, call->send.base, sum, count);
        if (leads)
            schedule_send(schedule, &others, call->root, schedule_elements(schedule, sum, 0, count));
    }
}

static void allreduce_by_levels(Schedule *schedule, const void *in, void *out, int64_t count)
{
    const Levels levels = schedule_levels(schedule, 0);
    if (levels.node.size > 1) {
        team_reduce(schedule, &levels.node, in, out, count);
        in = out;
    }
    if (levels.leads)
        team_allreduce(schedule, &levels.leaders, in, out, count);
    team_spread(schedule, &levels.node, schedule_elements(schedule, out, 0, count));
}

void group_rehearse_allreduce(Schedule *schedule, int64_t count)
{
    const int64_t bytes = count * schedule->reduction.type->size;
    if (bytes <= setting_coll_short_bytes)
        return;
    schedule_rehearse(schedule, (size_t)bytes);
    allreduce_by_levels(schedule, NULL, NULL, 0);
    schedule_end_rehearsal(schedule);
}

void group_allreduce(Schedule *schedule, const void *in, void *out, int64_t count)
{
    group_rehearse_allreduce(schedule, count);
    allreduce_by_levels(schedule, in, out, count);
}

void allreduce_build(Schedule *schedule, const Collective *call)
{
    const Blocks *receive = &call->receive;
    if (schedule->remote_size) {
        groups_swap_reductions(schedule, call->send.base, receive->base, receive->count);
        group_spread(schedule, 0, blocks_at(receive, 0));
    } else {
        group_allreduce(schedule, collective_input(call), receive->base, receive->count);
    }
}

static Buffer piece_of_vector(const Schedule *schedule, const void *vector, const Pieces *pieces, int rank)
{
    const int64_t first = pieces_offset(pieces, rank);
    return schedule_elements(schedule, vector, first, pieces_offset(pieces, rank + 1) - first);
}

/* Sums over runs of ranks, each a node of the tree that groups a reduction's operands, and spare room for
 * more. */
enum { PARTIALS_MAX = 2 * 32 + 2 };

typedef struct {
    struct Partial {
        int first, end;
        void *sum;
    } held[PARTIALS_MAX];
    void *spare[PARTIALS_MAX];
    int held_count, spare_count;
} Partials;

static void *room_for_partial(Schedule *schedule, Partials *partials, int64_t count)
{
    return partials->spare_count ? partials->spare[--partials->spare_count]
                                 : schedule_scratch_elements(schedule, count);
}

/* The other half of the node that the run is one half of. */
static struct Partial sibling_of(struct Partial run, int size)
{
    const Fold fold = fold_make(size);
    for (int first = 0, end = size;;) {
        const int middle = fold_split(fold, first, end);
        if (run.first == first && run.end == middle)
            return (struct Partial){middle, end, NULL};
        if (run.first == middle && run.end == end)
            return (struct Partial){first, middle, NULL};
        *(run.first < middle ? &end : &first) = middle;
    }
}

/* Combines a run with its sibling for as long as that is held. The last sum goes to `out`. */
static void add_partial(Schedule *schedule, Partials *partials, struct Partial run, void *out, int64_t count)
{
    const int size = schedule->placement->size;
    while (run.end - run.first < size) {
        const int wanted = sibling_of(run, size).first;
        struct Partial *other = partials->held, *end = other + partials->held_count;
        while (other < end && (other->first != wanted || other->end != sibling_of(run, size).end))
            other++;
        if (other == end)
            break;
        const struct Partial low = wanted < run.first ? *other : run,
                             high = wanted < run.first ? run : *other;
        *other = partials->held[--partials->held_count];
        run = (struct Partial){low.first, high.end, high.end - low.first == size ? out : high.sum};
        schedule_combine(schedule, low.sum, high.sum, run.sum, count);
        partials->spare[partials->spare_count++] = low.sum;
    }
    partials->held[partials->held_count++] = run;
}

/* Pieces arrive from ever lower ranks, and then from the highest down, so few sums are held at a time. */
static void reduce_scatter_pairwise(Schedule *schedule, const Team *team, const void *in, void *out,
                                    const Pieces *pieces, int64_t count)
{
    Partials partials = {0};
    void *own = room_for_partial(schedule, &partials, count);
    schedule_copy(schedule, schedule_elements(schedule, own, 0, count),
                  piece_of_vector(schedule, in, pieces, team->me));
    add_partial(schedule, &partials, (struct Partial){team->me, team->me + 1, own}, out, count);
    if (team->size == 1)
        schedule_copy(schedule, schedule_elements(schedule, out, 0, count),
                      schedule_elements(schedule, own, 0, count));
    for (int distance = 1; distance < team->size; distance++) {
        const int source = team_after(team, -distance), destination = team_after(team, distance);
        void *arriving = room_for_partial(schedule, &partials, count);
        schedule_receive(schedule, team, source, schedule_elements(schedule, arriving, 0, count));
        schedule_send(schedule, team, destination, piece_of_vector(schedule, in, pieces, destination));
        schedule_wait(schedule);
        add_partial(schedule, &partials, (struct Partial){source, source + 1, arriving}, out, count);
    }
}

static void reduce_scatter_between_groups(Schedule *schedule, const Team *team, const void *in, Buffer own,
                                          const Pieces *pieces)
{
    void *sum = team->me == 0 ? schedule_scratch_elements(schedule, pieces->total) : NULL;
    groups_swap_reductions(schedule, in, sum, pieces->total);
    if (team->me != 0) {
        schedule_receive(schedule, team, 0, own);
        return;
    }
    for (int rank = 1; rank < team->size; rank++) {
        schedule_pace(schedule);
        schedule_send(schedule, team, rank, piece_of_vector(schedule, sum, pieces, rank));
    }
    schedule_copy(schedule, own, piece_of_vector(schedule, sum, pieces, 0));
}

void reduce_scatter_build(Schedule *schedule, const Collective *call)
{
    const Team team = team_of_all(schedule->placement, 0);
    const Pieces pieces = pieces_of_blocks(schedule, &call->send, team.size, NULL, 1);
    const void *in = collective_input(call);
    void *out = call->receive.base;
    const int64_t count = blocks_count(&call->send, team.me);
    const Buffer own = schedule_elements(schedule, out, 0, count);
    if (schedule->remote_size) {
        reduce_scatter_between_groups(schedule, &team, in, own, &pieces);
        return;
    }
    const size_t bytes = (size_t)(pieces.total * call->reduction.type->size);
    const int algorithm = choice_make(schedule, CHOICE_REDUCE_SCATTER, team.size, bytes);
    if (algorithm == REDUCE_SCATTER_WHOLE) {
        void *sum = schedule_scratch_elements(schedule, pieces.total);
        group_allreduce(schedule, in, sum, pieces.total);
        schedule_copy(schedule, own, piece_of_vector(schedule, sum, &pieces, team.me));
        return;
    }
    group_rehearse_allreduce(schedule, pieces.total);
    if (algorithm == REDUCE_SCATTER_HALVING)
        team_reduce_scatter(schedule, &team, in, out, &pieces);
    else
        reduce_scatter_pairwise(schedule, &team, in, out, &pieces, count);
}
