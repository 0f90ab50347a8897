/* Inclusive and exclusive scans. */
#include "src/coll/algorithms.h"
#include "src/coll/choice.h"
#include "src/core/settings.h"

typedef struct {
    Schedule *schedule;
    const void *in;
    void *out;
    int64_t count;
    bool exclusive;
} Scan;

static Buffer vector(const Scan *scan, const void *base)
{
    return schedule_elements(scan->schedule, base, 0, scan->count);
}

static Scan scan_part(const Scan *scan, int64_t first, int64_t count)
{
    const Reduction *reduction = &scan->schedule->reduction;
    return (Scan){scan->schedule, reduction_at(reduction, scan->in, first),
                  reduction_at(reduction, scan->out, first), count, scan->exclusive};
}

/* After the round at distance d, `partial` covers the 2d members that end with this one. */
static void scan_doubling(const Scan *scan, const Team *team)
{
    Schedule *schedule = scan->schedule;
    void *partial = scan->exclusive ? schedule_scratch_elements(schedule, scan->count) : scan->out;
    void *arriving = team->me ? schedule_scratch_elements(schedule, scan->count) : NULL;
    schedule_copy(schedule, vector(scan, partial), vector(scan, scan->in));
    for (int64_t distance = 1; distance < team->size; distance *= 2) {
        if (team->me + distance < team->size)
            schedule_send(schedule, team, (int)(team->me + distance), vector(scan, partial));
        if (distance > team->me)
            continue;
        schedule_receive(schedule, team, (int)(team->me - distance), vector(scan, arriving));
        schedule_wait(schedule);
        if (scan->exclusive && distance == 1)
            schedule_copy(schedule, vector(scan, scan->out), vector(scan, arriving));
        else if (scan->exclusive)
            schedule_combine(schedule, arriving, scan->out, scan->out, scan->count);
        schedule_combine(schedule, arriving, partial, partial, scan->count);
    }
    schedule_wait(schedule);
}

/* `scan->in` is a part of the sum over this seat's aligned run of `bit` seats. Leaves in `scan->out` the same
 * part of the sum over all seats before that run, if there are any. Two runs trade halves, find what comes
 * before both, and trade back, so each member moves twice the vector in all. */
static void prefix_by_halves(const Scan *scan, const Team *team, Fold fold, int bit)
{
    if (bit == fold.seats)
        return;
    Schedule *schedule = scan->schedule;
    const int seat = fold_seat(fold, team->me), partner = fold_first_member(fold, seat ^ bit);
    const bool high = seat & bit, preceded = seat >= 2 * bit;
    const int64_t half = scan->count / 2;
    const Scan halves[] = {scan_part(scan, 0, half), scan_part(scan, half, scan->count - half)};
    const Scan *kept = &halves[high], *given = &halves[!high];
    void *arriving = schedule_scratch_elements(schedule, kept->count);
    void *sum = schedule_scratch_elements(schedule, kept->count);
    const void *low_sum = high ? arriving : kept->in;
    schedule_receive(schedule, team, partner, vector(kept, arriving));
    schedule_send(schedule, team, partner, vector(given, given->in));
    schedule_wait(schedule);
    schedule_combine(schedule, low_sum, high ? kept->in : arriving, sum, kept->count);
    prefix_by_halves(&(Scan){schedule, sum, kept->out, kept->count, true}, team, fold, 2 * bit);

    if (preceded)
        schedule_combine(schedule, kept->out, low_sum, sum, kept->count);
    const void *before_high = preceded ? sum : low_sum;
    if (high || preceded)
        schedule_receive(schedule, team, partner, vector(given, given->out));
    if (!high || preceded)
        schedule_send(schedule, team, partner, vector(kept, high ? kept->out : before_high));
    schedule_wait(schedule);
    if (high)
        schedule_copy(schedule, vector(kept, kept->out), vector(kept, before_high));
}

/* For the first of two members that share a seat. */
static void prefix_of_pair(const Scan *scan, const Team *team, Fold fold)
{
    Schedule *schedule = scan->schedule;
    void *sum = schedule_scratch_elements(schedule, scan->count);
    schedule_receive(schedule, team, team->me + 1, vector(scan, sum));
    schedule_wait(schedule);
    schedule_combine(schedule, scan->in, sum, sum, scan->count);
    prefix_by_halves(&(Scan){schedule, sum, scan->out, scan->count, true}, team, fold, 1);
    if (team->me)
        schedule_combine(schedule, scan->out, scan->in, sum, scan->count);
    schedule_send(schedule, team, team->me + 1, vector(scan, team->me ? sum : scan->in));
}

static void scan_halving(const Scan *scan, const Team *team)
{
    Schedule *schedule = scan->schedule;
    const Fold fold = fold_make(team->size);
    const Scan before = {schedule, scan->in, schedule_scratch_elements(schedule, scan->count), scan->count,
                         true};
    if (fold_seat(fold, team->me) >= fold.extra) {
        prefix_by_halves(&before, team, fold, 1);
    } else if (team->me % 2 == 0) {
        prefix_of_pair(&before, team, fold);
    } else {
        schedule_send(schedule, team, team->me - 1, vector(scan, scan->in));
        schedule_receive(schedule, team, team->me - 1, vector(scan, before.out));
    }
    schedule_wait(schedule);
    if (team->me && !scan->exclusive)
        schedule_combine(schedule, before.out, scan->in, scan->out, scan->count);
    else if (team->me || !scan->exclusive)
        schedule_copy(schedule, vector(scan, scan->out), vector(scan, team->me ? before.out : scan->in));
}

/* One chunk's way along the chain. Its send ends with the next chunk's round. */
static void scan_link(const Scan *part, const Team *team, void *arriving, void *leaving)
{
    Schedule *schedule = part->schedule;
    void *inclusive = part->exclusive ? leaving : part->out;
    if (team->me)
        schedule_receive(schedule, team, team->me - 1, vector(part, arriving));
    schedule_wait(schedule);
    if (team->me)
        schedule_combine(schedule, arriving, part->in, inclusive, part->count);
    else
        schedule_copy(schedule, vector(part, inclusive), vector(part, part->in));
    if (team->me + 1 < team->size)
        schedule_send(schedule, team, team->me + 1, vector(part, inclusive));
    if (team->me && part->exclusive)
        schedule_copy(schedule, vector(part, part->out), vector(part, arriving));
}

static size_t chunk_elements(const Scan *scan)
{
    const size_t element = size_max((size_t)scan->schedule->reduction.type->size, 1);
    return size_max((size_t)setting_coll_chunk_bytes / element, 1);
}

static void scan_chain(const Scan *scan, const Team *team)
{
    Schedule *schedule = scan->schedule;
    const int64_t chunk = (int64_t)size_min(chunk_elements(scan), (size_t)scan->count);
    void *arriving = schedule_scratch_elements(schedule, chunk);
    void *leaving = scan->exclusive ? schedule_scratch_elements(schedule, chunk) : NULL;
    for (int64_t first = 0; first < scan->count; first += chunk) {
        const Scan part = scan_part(scan, first, scan->count - first < chunk ? scan->count - first : chunk);
        scan_link(&part, team, arriving, leaving);
    }
    schedule_wait(schedule);
}

static void team_scan(const Scan *scan, const Team *team)
{
    const int algorithm = choice_make(scan->schedule, CHOICE_SCAN, team->size, vector(scan, NULL).size);
    if (algorithm == SCAN_CHAIN)
        scan_chain(scan, team);
    else if (algorithm == SCAN_HALVING)
        scan_halving(scan, team);
    else
        scan_doubling(scan, team);
}

/* Each node scans and sums its own ranks, the leaders scan the sums, and each node adds what came before it.
 * The nodes hold consecutive ranks. */
static void scan_by_levels(const Scan *scan, const Levels *levels)
{
    Schedule *schedule = scan->schedule;
    void *before = schedule_scratch_elements(schedule, scan->count);
    team_reduce(schedule, &levels->node, scan->in, before, scan->count);
    if (levels->leads)
        team_scan(&(Scan){schedule, before, before, scan->count, true}, &levels->leaders);
    team_scan(scan, &levels->node);
    if (levels->leaders.me == 0)
        return;
    team_spread(schedule, &levels->node, vector(scan, before));
    if (scan->exclusive && levels->leads)
        schedule_copy(schedule, vector(scan, scan->out), vector(scan, before));
    else
        schedule_combine(schedule, before, scan->out, scan->out, scan->count);
}

static void group_scan(const Scan *scan)
{
    Schedule *schedule = scan->schedule;
    const Levels levels = levels_make(schedule->placement, 0, true);
    const Team all = team_of_all(schedule->placement, 0);
    /* A chain crosses between two nodes only once anyway. */
    if (levels.leaders.runs &&
        choice_make(schedule, CHOICE_SCAN, all.size, vector(scan, NULL).size) != SCAN_CHAIN)
        scan_by_levels(scan, &levels);
    else
        team_scan(scan, &all);
}

/* Sums what the pattern of messages depends on: the links of a chain, the chunks of a broadcast, and the
 * shares that choose the algorithms. None falls as the size grows, so equal sums have equal terms. */
static size_t long_pattern(const Scan *scan, size_t bytes)
{
    return ((size_t)scan->count - 1) / chunk_elements(scan) + (bytes - 1) / (size_t)setting_coll_chunk_bytes +
           bytes / (size_t)setting_coll_share_bytes;
}

void scan_build(Schedule *schedule, const Collective *call)
{
    const Scan scan = {schedule, collective_input(call), call->receive.base, call->send.count,
                       call->kind == COLL_EXSCAN};
    const size_t bytes = vector(&scan, NULL).size;
    if ((int64_t)bytes > setting_coll_short_bytes && schedule->placement->size > 2) {
        schedule_rehearse(schedule, long_pattern(&scan, bytes));
        group_scan(&(Scan){.schedule = schedule, .exclusive = scan.exclusive});
        schedule_end_rehearsal(schedule);
    }
    group_scan(&scan);
}
