/* Reductions over one team. All but the ring group their operands in the same way: the
 * pairs of a Fold, and then a balanced tree over its seats, lower ranks on the left. So they suit any
 * operation, and give the same bits. */
#include "src/coll/algorithms.h"
#include "src/coll/choice.h"

typedef struct {
    int64_t first, count;
} Range;

/* One member's progress through a reduction. */
typedef struct {
    Schedule *schedule;
    const Team *team;
    Fold fold;
    int seat;
    Range whole;
    const void *have; /* its input at first, and then `sum` */
    void *sum, *arriving;
    bool has_sum;
    int64_t arriving_room;
} Reducer;

static Reducer reducer_start(Schedule *schedule, const Team *team, const void *in, int64_t count)
{
    const Fold fold = fold_make(team->size);
    return (Reducer){.schedule = schedule,
                     .team = team,
                     .fold = fold,
                     .seat = fold_seat(fold, team->me),
                     .whole = {0, count},
                     .have = in};
}

/* Without this, partial results go to scratch memory. */
static void reducer_aim(Reducer *reducer, void *out)
{
    reducer->sum = out;
    reducer->has_sum = true;
}

/* The member that sits there: the root if it has the choice. */
static int seated(const Reducer *reducer, int seat)
{
    const int root = reducer->team->root;
    return fold_seat(reducer->fold, root) == seat ? root : fold_first_member(reducer->fold, seat);
}

static void give(const Reducer *reducer, int member, Range range)
{
    schedule_send(reducer->schedule, reducer->team, member,
                  schedule_elements(reducer->schedule, reducer->have, range.first, range.count));
}

/* Receives finished elements. */
static void take(const Reducer *reducer, int member, Range range)
{
    schedule_receive(reducer->schedule, reducer->team, member,
                     schedule_elements(reducer->schedule, reducer->sum, range.first, range.count));
    schedule_wait(reducer->schedule);
}

/* Receives a member's partial result for the range, ends the round, and combines it with this one's. */
static void absorb(Reducer *reducer, int member, Range range)
{
    Schedule *schedule = reducer->schedule;
    if (!reducer->has_sum)
        reducer_aim(reducer, schedule_scratch_elements(schedule, reducer->whole.count));
    void *sum = reduction_at(&schedule->reduction, reducer->sum, range.first), *arriving = sum;
    if (reducer->have == reducer->sum || !schedule->reduction.op || schedule->reduction.op->code == OP_USER) {
        if (range.count > reducer->arriving_room) {
            reducer->arriving = schedule_scratch_elements(schedule, range.count);
            reducer->arriving_room = range.count;
        }
        arriving = reducer->arriving;
    }
    schedule_transfer(schedule, STEP_RECEIVE_OPERAND, reducer->team, member,
                      schedule_elements(schedule, arriving, 0, range.count));
    schedule_wait(schedule);
    const void *own = reduction_at(&schedule->reduction, reducer->have, range.first);
    const bool lower = member < reducer->team->me;
    schedule_combine(schedule, lower ? arriving : own, lower ? own : arriving, sum, range.count);
    reducer->have = reducer->sum;
}

static bool shares_seat(const Reducer *reducer)
{
    return reducer->seat < reducer->fold.extra;
}

/* Returns whether this member has a seat. */
static bool fold_in(Reducer *reducer)
{
    const int me = reducer->team->me;
    if (seated(reducer, reducer->seat) != me) {
        give(reducer, me ^ 1, reducer->whole);
        schedule_wait(reducer->schedule);
        return false;
    }
    if (shares_seat(reducer))
        absorb(reducer, me ^ 1, reducer->whole);
    return true;
}

static void reduce_tree(Reducer *reducer)
{
    Tree tree;
    tree_make(&tree, reducer->fold.seats, reducer->seat, fold_seat(reducer->fold, reducer->team->root));
    for (int i = 0; i < tree.count; i++)
        absorb(reducer, seated(reducer, tree.children[i].member), reducer->whole);
    if (tree.parent.member >= 0)
        give(reducer, seated(reducer, tree.parent.member), reducer->whole);
}

static void allreduce_doubling(Reducer *reducer)
{
    for (int bit = 1; bit < reducer->fold.seats; bit *= 2) {
        const int partner = seated(reducer, reducer->seat ^ bit);
        give(reducer, partner, reducer->whole);
        absorb(reducer, partner, reducer->whole);
    }
}

/* Partners trade halves of what they hold until each seat has finished one part. Then the parts retrace those
 * steps, to all seats or to the root's. */
static void reduce_halving(Reducer *reducer, Range range, int bit, bool to_all)
{
    if (bit == reducer->fold.seats)
        return;
    const int partner = seated(reducer, reducer->seat ^ bit);
    const Range low = {range.first, range.count / 2}, high = {low.first + low.count, range.count - low.count};
    const Range kept = reducer->seat & bit ? high : low, given = reducer->seat & bit ? low : high;
    give(reducer, partner, given);
    absorb(reducer, partner, kept);
    reduce_halving(reducer, kept, 2 * bit, to_all);

    const int from_root = reducer->seat ^ fold_seat(reducer->fold, reducer->team->root);
    if (to_all || from_root / bit == 1)
        give(reducer, partner, kept);
    if (to_all || from_root / bit == 0)
        take(reducer, partner, given);
}

static Range ring_share(const Reducer *reducer, int places)
{
    const int64_t member = team_after(reducer->team, places);
    const int64_t each = reducer->whole.count / reducer->team->size;
    const int64_t longer = reducer->whole.count % reducer->team->size;
    return (Range){member * each + (member < longer ? member : longer), each + (member < longer)};
}

static void allreduce_ring(Reducer *reducer)
{
    const int size = reducer->team->size;
    const int before = team_after(reducer->team, -1), after = team_after(reducer->team, 1);
    const void *in = reducer->have;
    for (int round = 0; round < size - 1; round++) {
        give(reducer, after, ring_share(reducer, -round));
        reducer->have = in;
        absorb(reducer, before, ring_share(reducer, -round - 1));
    }
    for (int round = 0; round < size - 1; round++) {
        give(reducer, after, ring_share(reducer, 1 - round));
        take(reducer, before, ring_share(reducer, -round));
    }
}

static void copy_elements(Schedule *schedule, void *out, const void *in, int64_t count)
{
    schedule_copy(schedule, schedule_elements(schedule, out, 0, count),
                  schedule_elements(schedule, in, 0, count));
}

static size_t vector_bytes(const Schedule *schedule, int64_t count)
{
    return (size_t)(count * schedule->reduction.type->size);
}

void team_reduce(Schedule *schedule, const Team *team, const void *in, void *out, int64_t count)
{
    if (team->size == 1) {
        copy_elements(schedule, out, in, count);
        return;
    }
    if (team->direct) {
        schedule_add(
            schedule,
            (Step){.kind = STEP_NODE_REDUCE, .rank = team->root, .a = in, .out = out, .count = count});
        return;
    }
    Reducer reducer = reducer_start(schedule, team, in, count);
    if (team->me == team->root)
        reducer_aim(&reducer, out);
    if (!fold_in(&reducer))
        return;
    if (choice_make(schedule, CHOICE_REDUCE, team->size, vector_bytes(schedule, count)) == REDUCE_TREE)
        reduce_tree(&reducer);
    else
        reduce_halving(&reducer, reducer.whole, 1, false);
    schedule_wait(schedule);
}

void team_allreduce(Schedule *schedule, const Team *team, const void *in, void *out, int64_t count)
{
    Reducer reducer = reducer_start(schedule, team, in, count);
    reducer_aim(&reducer, out);
    const int algorithm = choice_make(schedule, CHOICE_ALLREDUCE, team->size, vector_bytes(schedule, count));
    if (team->size == 1) {
        copy_elements(schedule, out, in, count);
    } else if (algorithm == ALLREDUCE_RING) {
        allreduce_ring(&reducer);
    } else if (!fold_in(&reducer)) {
        take(&reducer, team->me ^ 1, reducer.whole);
    } else {
        if (algorithm == ALLREDUCE_DOUBLING)
            allreduce_doubling(&reducer);
        else
            reduce_halving(&reducer, reducer.whole, 1, true);
        if (shares_seat(&reducer))
            give(&reducer, team->me ^ 1, reducer.whole);
        schedule_wait(schedule);
    }
}

static Range pieces_range(const Pieces *pieces, int first, int end)
{
    const int64_t offset = pieces_offset(pieces, first);
    return (Range){offset, pieces_offset(pieces, end) - offset};
}

/* The pieces of the aligned run of `width` seats that holds `seat`. */
static Range seats_range(const Reducer *reducer, const Pieces *pieces, int seat, int width)
{
    return pieces_range(pieces, fold_first_member(reducer->fold, seat & -width),
                        fold_first_member(reducer->fold, (seat & -width) + width));
}

static int mirrored_seat(const Reducer *reducer)
{
    int mirrored = 0;
    for (int bit = 1; bit < reducer->fold.seats; bit *= 2)
        mirrored = 2 * mirrored + !!(reducer->seat & bit);
    return mirrored;
}

/* Neighbours combine first, and each round halves a run of pieces. So a seat ends with the pieces of the seat
 * whose number is its own backwards, and those two trade. */
void team_reduce_scatter(Schedule *schedule, const Team *team, const void *in, void *out,
                         const Pieces *pieces)
{
    Reducer reducer = reducer_start(schedule, team, in, pieces->total);
    const Range own = pieces_range(pieces, team->me, team->me + 1);
    const int mate = team->me ^ 1, mirrored = mirrored_seat(&reducer);
    if (!fold_in(&reducer)) {
        reducer_aim(&reducer, out);
        take(&reducer, mate, (Range){0, own.count});
        return;
    }
    for (int bit = 1, width = reducer.fold.seats / 2; width; bit *= 2, width /= 2) {
        const int partner = seated(&reducer, reducer.seat ^ bit);
        give(&reducer, partner, seats_range(&reducer, pieces, mirrored ^ width, width));
        absorb(&reducer, partner, seats_range(&reducer, pieces, mirrored, width));
    }
    if (mirrored != reducer.seat) {
        give(&reducer, seated(&reducer, mirrored), seats_range(&reducer, pieces, mirrored, 1));
        take(&reducer, seated(&reducer, mirrored), seats_range(&reducer, pieces, reducer.seat, 1));
    }
    if (shares_seat(&reducer))
        give(&reducer, mate, pieces_range(pieces, mate, mate + 1));
    copy_elements(schedule, out, reduction_at(&schedule->reduction, reducer.have, own.first), own.count);
    schedule_wait(schedule);
}
