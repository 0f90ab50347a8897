/* Inclusive and exclusive scans. */
#include "src/coll/algorithms.h"
#include "src/coll/choice.h"
#include "src/runtime/settings.h"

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

/* One segment's way along the chain. Its send ends with the next segment's round. */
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

static void scan_chain(const Scan *scan, const Team *team)
{
    Schedule *schedule = scan->schedule;
    const Reduction *reduction = &schedule->reduction;
    const size_t fitting = (size_t)setting_coll_segment_bytes / size_max((size_t)reduction->type->size, 1);
    const int64_t segment = (int64_t)size_min(size_max(fitting, 1), (size_t)scan->count);
    void *arriving = schedule_scratch_elements(schedule, segment);
    void *leaving = scan->exclusive ? schedule_scratch_elements(schedule, segment) : NULL;
    for (int64_t first = 0; first < scan->count; first += segment) {
        const Scan part = {schedule, reduction_at(reduction, scan->in, first),
                           reduction_at(reduction, scan->out, first),
                           scan->count - first < segment ? scan->count - first : segment, scan->exclusive};
        scan_link(&part, team, arriving, leaving);
    }
    schedule_wait(schedule);
}

static void team_scan(const Scan *scan, const Team *team)
{
    if (choice_make(scan->schedule, CHOICE_SCAN, team->size, vector(scan, NULL).size) == SCAN_CHAIN)
        scan_chain(scan, team);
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
    if (levels.leaders.runs && choice_make(schedule, CHOICE_SCAN, all.size, vector(scan, NULL).size) != SCAN_CHAIN)
        scan_by_levels(scan, &levels);
    else
        team_scan(scan, &all);
}

void scan_build(Schedule *schedule, const Collective *call)
{
    const Scan scan = {schedule, collective_input(call), call->receive.base, call->send.count,
                       call->kind == COLL_EXSCAN};
    const size_t bytes = vector(&scan, NULL).size;
    if (choice_depends_on_size(schedule, CHOICE_SCAN, schedule->placement->size, bytes)) {
        schedule_rehearse(schedule, bytes);
        group_scan(&scan);
        schedule_end_rehearsal(schedule);
    }
    group_scan(&scan);
}
