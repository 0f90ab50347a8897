#include "src/diagnostics/census.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

Census *census_new(int size)
{
    Census *census = calloc(1, sizeof *census + (size_t)size * sizeof(bool));
    if (census) {
        census->size = size;
        census->answered = (bool *)(census + 1);
    }
    return census;
}

void census_free(Census *census)
{
    for (int i = 0; i < census->collective_count; i++)
        free(census->collectives[i].absent);
    free(census->states);
    free(census);
}

void census_add(Census *census, const ThreadState *state)
{
    if (census->count == census->capacity) {
        ThreadState *more = reallocarray(census->states, 2 * (size_t)census->capacity + 8, sizeof *more);
        if (!more) {
            census->left_out += state->threads;
            return;
        }
        census->states = more;
        census->capacity = 2 * census->capacity + 8;
    }
    census->states[census->count++] = *state;
}

static int lowest_member(const AwaitedCollective *call)
{
    int lowest = INT32_MAX;
    for (int i = 0; i < call->run_count; i++) {
        const RankRun *run = &call->members[i];
        const int least = run->first + (run->stride < 0 ? (run->count - 1) * run->stride : 0);
        lowest = least < lowest ? least : lowest;
    }
    return lowest;
}

const StuckCollective *census_collective_of(const Census *census, const ThreadState *state)
{
    const AwaitedCollective *call = &state->awaited.collective;
    const int lowest = lowest_member(call);
    for (int i = 0; call->run_count && i < census->collective_count; i++) {
        const ThreadState *example = &census->states[census->collectives[i].example];
        const AwaitedCollective *other = &example->awaited.collective;
        if (census->collectives[i].lowest == lowest && other->context == call->context &&
            other->form == call->form && other->number == call->number &&
            (call->number || strcmp(example->place.call, state->place.call) == 0))
            return &census->collectives[i];
    }
    return NULL;
}

static void compare_signature(const Census *census, StuckCollective *stuck, int rank, Signature signature)
{
    const ThreadState *example = &census->states[stuck->example];
    const AwaitedCollective *call = &example->awaited.collective;
    if (stuck->mismatch[0] || !signature || signatures_agree(call->signature, signature))
        return;
    char one[32], other[32];
    snprintf(one, sizeof one, "rank %d", example->rank);
    snprintf(other, sizeof other, "rank %d", rank);
    signatures_contrast(call->signature, one, signature, other, (FormKind)call->form, stuck->mismatch,
                        sizeof stuck->mismatch);
}

/* A call such as MPI_Win_create has several steps, only some of which are counted. So a thread in a call of
 * the same name has entered it, unless that can be told to be another. */
static void add_collective(Census *census, int index)
{
    const ThreadState *example = &census->states[index];
    const AwaitedCollective *call = &example->awaited.collective;
    bool *absent = calloc((size_t)census->size, sizeof *absent);
    if (!absent)
        return;
    StuckCollective *stuck = &census->collectives[census->collective_count++];
    *stuck = (StuckCollective){.example = index, .lowest = lowest_member(call), .absent = absent};
    for (const RankRun *run = call->members; run < call->members + call->run_count; run++)
        for (int i = 0, rank = run->first; i < run->count; i++, rank += run->stride)
            absent[rank] = census->answered[rank];
    for (const ThreadState *state = census->states; state < census->states + census->count; state++) {
        const AwaitedCollective *other = &state->awaited.collective;
        const bool same = census_collective_of(census, state) == stuck;
        if (same || ((!other->run_count || !other->number != !call->number) &&
                     strcmp(state->place.call, example->place.call) == 0 && state->activity != THREAD_TESTS &&
                     call->form == FORM_BLOCKING))
            absent[state->rank] = false;
        if (same)
            compare_signature(census, stuck, state->rank, other->signature);
    }
}

static int compare_ranks(const void *a, const void *b)
{
    const ThreadState *one = a, *other = b;
    return one->rank != other->rank ? one->rank - other->rank : one->place.thread - other->place.thread;
}

int census_find_collectives(Census *census, CollectiveQuery queries[QUERIES_MAX])
{
    if (census->count)
        qsort(census->states, (size_t)census->count, sizeof *census->states, compare_ranks);
    for (int i = 0; i < census->count && census->collective_count < QUERIES_MAX; i++) {
        const ThreadState *state = &census->states[i];
        if (state->awaited.collective.run_count && state->waited >= STEADY_NANOSECONDS &&
            !census_collective_of(census, state))
            add_collective(census, i);
    }
    for (int i = 0; i < census->collective_count; i++) {
        const AwaitedCollective *call = &census->states[census->collectives[i].example].awaited.collective;
        queries[i] = (CollectiveQuery){.context = call->context, .form = call->form};
    }
    return census->collective_count;
}

/* A rank may have left a collective that others still wait in, as the root of a broadcast does. */
void census_add_counts(Census *census, int rank, const CollectiveQuery *answers)
{
    for (int i = 0; i < census->collective_count; i++) {
        StuckCollective *stuck = &census->collectives[i];
        const AwaitedCollective *call = &census->states[stuck->example].awaited.collective;
        if (!stuck->absent[rank] || !call->number || answers[i].entered < call->number)
            continue;
        stuck->absent[rank] = false;
        if (answers[i].entered == call->number && call->form == FORM_BLOCKING)
            compare_signature(census, stuck, rank, answers[i].latest);
    }
}
