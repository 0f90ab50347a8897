/* A tie has two ends, one in the list of each of its jobs. */
#include "src/tools/mpiexec/ties.h"

#include <search.h>
#include <stdlib.h>

typedef struct TieEnd {
    struct TieEnd *next, **link;
    struct Tie *tie;
    Job *leads_to;
} TieEnd;

typedef struct Tie {
    const Rank *rank;
    const Job *other;
    TieEnd ends[2];
} Tie;

static void *ties;

static int compare_addresses(const void *a, const void *b)
{
    return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

static int compare_ties(const void *a, const void *b)
{
    const Tie *one = a, *other = b;
    return one->rank != other->rank ? compare_addresses(one->rank, other->rank)
                                    : compare_addresses(one->other, other->other);
}

static void attach(TieEnd *end, Tie *tie, Job *from, Job *to)
{
    *end = (TieEnd){.next = from->ties, .link = &from->ties, .tie = tie, .leads_to = to};
    if (end->next)
        end->next->link = &end->next;
    from->ties = end;
}

static void cut(Tie *tie)
{
    tdelete(tie, &ties, compare_ties);
    for (const TieEnd *end = tie->ends; end < tie->ends + 2; end++) {
        *end->link = end->next;
        if (end->next)
            end->next->link = end->link;
    }
    free(tie);
}

void tie_set(Rank *rank, Job *other, bool tied)
{
    Tie *const *found = tfind(&(Tie){.rank = rank, .other = other}, &ties, compare_ties);
    if (found && !tied)
        cut(*found);
    if (found || !tied || other == rank->job)
        return;
    Tie *tie = must_have(malloc(sizeof *tie));
    *tie = (Tie){.rank = rank, .other = other};
    attach(&tie->ends[0], tie, rank->job, other);
    attach(&tie->ends[1], tie, other, rank->job);
    must_have(tsearch(tie, &ties, compare_ties));
}

void ties_cut_all(Job *job)
{
    for (const TieEnd *end = job->ties, *next; end; end = next) {
        next = end->next;
        cut(end->tie);
    }
}

void ties_mark_connected(Job *job)
{
    size_t count = 1, waiting = 0;
    for (Job *other = jobs_newest(); other; other = other->next, count++)
        other->marked = false;
    Job **stack = must_have(malloc(count * sizeof *stack));
    job->marked = true;
    stack[waiting++] = job;
    while (waiting > 0) {
        for (const TieEnd *end = stack[--waiting]->ties; end; end = end->next) {
            if (!end->leads_to->marked)
                stack[waiting++] = end->leads_to;
            end->leads_to->marked = true;
        }
    }
    free(stack);
}
