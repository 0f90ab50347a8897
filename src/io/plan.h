/* The plan of a two-phase access: whether there is one, who aggregates, and which part of the file each gets.
 * Every rank works out the same plan from the same survey.
 *
 * The file is cut into domains, which are dealt to the aggregators in turn. A domain is a whole number of
 * stripes or blocks, so no two aggregators share one. It is also one window, which is what an aggregator
 * holds at a time, unless a stripe is larger than a window may be. Windows are numbered through the whole
 * file. */
#pragma once

#include "src/io/access.h"

/* The range of the file that holds a rank's data, and how much data that is. Zeroed if it has none. */
typedef struct {
    FileRange range;
    int64_t size;
} Share;

/* Reduced by maximum, as an array of numbers. A rank fills in its own share, and leaves the rest zero. */
typedef struct {
    int64_t reading, writing; /* both, in an erroneous program */
    int64_t refused;          /* some rank cannot take part in two phases */
    int64_t demanded;         /* by some rank's hint */
    int64_t fragmented;       /* some rank has short runs */
    int64_t sparsest;         /* the most bytes of the file that aggregators should visit for one of data */
    int64_t window_size, aggregators;
    Share shares[];
} Survey;

/* The same in all ranks, but for the first two. */
typedef struct {
    File *file;
    Operation *parent;
    bool writing;
    int order_tag, reply_tag;

    const Share *shares; /* of each rank */
    FileRange range;     /* holds them all */
    int64_t domain_size, window_size, windows_in_domain;
    int aggregators;
    int *ranks; /* of the aggregators; the owner of the plan frees this */
} Plan;

/* How many aggregators this rank asks for. */
int plan_count_aggregators(const File *file);

/* This rank's part of a zeroed survey. */
void plan_fill_survey(Survey *survey, const Access *access, bool willing);

/* Fills in the second half of a plan, unless it returns false: the ranks are then to access the file
 * independently. */
bool plan_make(Plan *plan, const Survey *survey);

static inline int64_t plan_window_at(const Plan *plan, int64_t offset)
{
    return offset / plan->domain_size * plan->windows_in_domain +
           offset % plan->domain_size / plan->window_size;
}

static inline int plan_aggregator_of(const Plan *plan, int64_t window)
{
    return (int)(window / plan->windows_in_domain % plan->aggregators);
}

/* The first window of an aggregator that does not end before `offset`. */
static inline int64_t plan_first_window(const Plan *plan, int aggregator, int64_t offset)
{
    const int64_t domain = offset / plan->domain_size;
    const int64_t skipped = (aggregator - domain % plan->aggregators + plan->aggregators) % plan->aggregators;
    return skipped ? (domain + skipped) * plan->windows_in_domain : plan_window_at(plan, offset);
}

/* The next window of the same aggregator. */
static inline int64_t plan_next_window(const Plan *plan, int64_t window)
{
    const bool last = (window + 1) % plan->windows_in_domain == 0;
    return window + 1 + (last ? (plan->aggregators - 1) * plan->windows_in_domain : 0);
}

static inline bool plan_meets(const Plan *plan, int64_t window, FileRange range)
{
    return range.low < range.high && plan_window_at(plan, range.low) <= window &&
           window <= plan_window_at(plan, range.high - 1);
}

static inline int64_t plan_window_start(const Plan *plan, int64_t window)
{
    return window / plan->windows_in_domain * plan->domain_size +
           window % plan->windows_in_domain * plan->window_size;
}

/* The part of a range that is in a window that it meets. */
static inline FileRange plan_clip(const Plan *plan, int64_t window, FileRange range)
{
    const int64_t start = plan_window_start(plan, window);
    const size_t size = size_min(plan->window_size, plan->domain_size - start % plan->domain_size);
    return (FileRange){(int64_t)size_max(start, range.low),
                       start + (int64_t)size_min(size, range.high - start)};
}
