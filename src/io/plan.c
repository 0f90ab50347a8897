/* The choices of a two-phase access. Those of plan_make rest only on the survey and on what the ranks agreed
 * at open, since settings and hints may differ between ranks. */
#include "src/io/plan.h"

#include "endpoints/base/memory.h"
#include "src/core/settings.h"
#include "src/io/sieve.h"

enum {
    PAGE = 4096,
    SPARSEST = 8,           /* for aggregators that do not sieve */
    AGGREGATORS_LEAST = 16, /* by default, if there are that many ranks */
    AGGREGATORS_PER_TARGET_MOST = 16
};

/* With a multiple or a divisor of the stripe count, each aggregator keeps to the same storage targets, and a
 * target has few clients whose locks it has to arbitrate. */
static int64_t fit_to_targets(int64_t wanted, int64_t targets, int64_t ranks)
{
    if (targets <= ranks)
        return targets * (int64_t)size_min(size_max(wanted / targets, 1), AGGREGATORS_PER_TARGET_MOST);
    for (int64_t count = (int64_t)size_min(ranks, 2 * wanted); 2 * count > wanted; count--)
        if (targets % count == 0)
            return count;
    return wanted;
}

int plan_count_aggregators(const File *file)
{
    const int64_t ranks = file->comm->size, hinted = file->hints.aggregators;
    if (hinted > 0)
        return (int)size_min(hinted, ranks);
    const int64_t nodes = file->placement->nodes, targets = file->system.striping.count;
    const int64_t wanted = (int64_t)size_min((AGGREGATORS_LEAST + nodes - 1) / nodes * nodes, ranks);
    return (int)(targets > 0 ? fit_to_targets(wanted, targets, ranks) : wanted);
}

/* Where each rank would sieve the same range by itself, aggregators had better do it once. */
static int64_t find_sparsest(const Access *access)
{
    const File *file = access->file;
    const Sieve sieve = access->writing ? sieve_for_writes(&file->hints, file->hints.window_size)
                                        : sieve_for_reads(&file->hints);
    if (file->view.tile->dense || (access->writing && !file->sieving))
        return SPARSEST;
    return (int64_t)size_max(SPARSEST, sieve.hole / view_mean_piece(&file->view) + 1);
}

void plan_fill_survey(Survey *survey, const Access *access, bool willing)
{
    const File *file = access->file;
    const HintSwitch hint = access->writing ? file->hints.write.two_phases : file->hints.read.two_phases;
    survey->reading = !access->writing;
    survey->writing = access->writing;
    survey->refused = !willing || file->atomic || !file->hints.collective_buffering || hint == HINT_DISABLE;
    survey->demanded = hint == HINT_ENABLE;
    survey->window_size = file->hints.window_size;
    survey->aggregators = plan_count_aggregators(file);
    if (access->size == 0)
        return;
    const FileRange range = view_range(&file->view, access->position, access->size);
    survey->shares[file->comm->rank] = (Share){range, access->size};
    survey->refused |= !file->view.ascending;
    survey->fragmented =
        range.high - range.low > access->size && view_has_pieces_below(&file->view, setting_io_run_bytes);
    survey->sparsest = find_sparsest(access);
}

/* The shares of all ranks together. */
typedef struct {
    FileRange range;
    __int128 spans, data;
    int ranks; /* that have data */
} Total;

static Total add_shares(const Share *shares, int count)
{
    Total total = {.range = {INT64_MAX, 0}};
    for (const Share *share = shares; share < shares + count; share++) {
        if (share->size == 0)
            continue;
        total.ranks++;
        total.spans += share->range.high - share->range.low;
        total.data += share->size;
        total.range = (FileRange){(int64_t)size_min(total.range.low, share->range.low),
                                  (int64_t)size_max(total.range.high, share->range.high)};
    }
    return total;
}

/* Two phases pay if short runs of different ranks lie among each other, or if writers would take stripes from
 * each other. The data has to fill a good part of its range, since aggregators visit all of that. */
static bool pays(const Survey *survey, const Total *total, const FileSystem *system)
{
    const int64_t span = total->range.high - total->range.low;
    if (total->ranks == 0 || total->data * survey->sparsest < span)
        return false;
    const bool interleaved = total->spans > span;
    const bool crowded = total->ranks > 1 && span / total->ranks < system->striping.unit;
    return survey->demanded || (interleaved && survey->fragmented) ||
           (survey->writing && system->contended && (interleaved || crowded));
}

static int64_t choose_domain_size(const Plan *plan, int64_t window_most)
{
    const Striping striping = plan->file->system.striping;
    const int64_t count = plan->aggregators;
    /* A small access is spread over all aggregators too. */
    const size_t even = (size_t)((plan->range.high - plan->range.low) / count) + 1;
    if (striping.unit == 0)
        return (int64_t)size_min(window_most, size_round_up(even, PAGE));
    /* Single stripes keep an aggregator to its targets. */
    if (striping.count > 1 && count > 1 && (count % striping.count == 0 || striping.count % count == 0))
        return striping.unit;
    const size_t units = size_min(window_most / striping.unit, (even - 1) / striping.unit + 1);
    return (int64_t)size_max(units, 1) * striping.unit;
}

/* The nodes take turns to give a rank, as long as they have one. A node's aggregators are spread evenly over
 * its ranks, and so over its sockets. */
static int *choose_ranks(const Placement *placement, int count)
{
    const int nodes = placement->first ? placement->nodes : 1;
    const int *first = placement->first ? placement->first : (const int[]){0, placement->size};
    int *ranks = memory_alloc_or_wait(((size_t)count + nodes) * sizeof *ranks), *quotas = ranks + count;
    memset(quotas, 0, nodes * sizeof *quotas);
    for (int given = 0, node = 0; given < count; node = (node + 1) % nodes) {
        if (quotas[node] < first[node + 1] - first[node]) {
            quotas[node]++;
            given++;
        }
    }
    for (int64_t given = 0, turn = 0; given < count; turn++) {
        for (int node = 0; node < nodes; node++) {
            if (turn >= quotas[node])
                continue;
            const int position = first[node] + (int)(turn * (first[node + 1] - first[node]) / quotas[node]);
            ranks[given++] = placement->order ? placement->order[position] : position;
        }
    }
    return ranks;
}

bool plan_make(Plan *plan, const Survey *survey)
{
    const File *file = plan->file;
    if (survey->refused || (survey->reading && survey->writing))
        return false;
    const Total total = add_shares(survey->shares, file->comm->size);
    if (!pays(survey, &total, &file->system))
        return false;
    plan->shares = survey->shares;
    plan->range = total.range;
    plan->aggregators = (int)survey->aggregators;
    plan->ranks = choose_ranks(file->placement, plan->aggregators);
    plan->domain_size = choose_domain_size(plan, survey->window_size);
    plan->window_size = (int64_t)size_min(plan->domain_size, survey->window_size);
    plan->windows_in_domain = (plan->domain_size - 1) / plan->window_size + 1;
    return true;
}
