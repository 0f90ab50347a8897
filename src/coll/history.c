/* Writes and reads histories, and finds them by their communicators' contexts. The locks are pthread mutexes,
 * since Strand's own are off below MPI_THREAD_MULTIPLE. They are many, so that threads which make
 * communicators seldom meet. */
#include "src/coll/history.h"

#include "endpoints/base/memory.h"
#include "src/core/error_codes.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum { SHARD_BITS = 6, GRAVES_IN_SHARD = 2 };

#define GOLDEN_RATIO 0x9e3779b97f4a7c15U

typedef struct {
    OWN_LINE pthread_mutex_t mutex;
    List histories;
    unsigned burials;
} Shard;

static Shard shards[1 << SHARD_BITS];
static History graves[1 << SHARD_BITS][GRAVES_IN_SHARD]; /* those in use are in their shards' lists */

__attribute__((constructor)) static void make_shards(void)
{
    for (size_t i = 0; i < COUNT_OF(shards); i++)
        pthread_mutex_init(&shards[i].mutex, NULL);
}

static Shard *shard_of(uint64_t context)
{
    return &shards[context / CONTEXT_ID_SPAN * GOLDEN_RATIO >> (64 - SHARD_BITS)];
}

void history_lock(uint64_t context)
{
    pthread_mutex_lock(&shard_of(context)->mutex);
}

void history_unlock(uint64_t context)
{
    pthread_mutex_unlock(&shard_of(context)->mutex);
}

History *history_find_locked(uint64_t context)
{
    for (ListLink *link = shard_of(context)->histories.first; link; link = link->next) {
        History *history = CONTAINER_OF(link, History, link);
        if (history->context / CONTEXT_ID_SPAN == context / CONTEXT_ID_SPAN)
            return history;
    }
    return NULL;
}

void histories_visit(bool (*visit)(History *history, void *argument), void *argument)
{
    bool more = true;
    for (Shard *shard = shards; more && shard < shards + COUNT_OF(shards); shard++) {
        pthread_mutex_lock(&shard->mutex);
        for (ListLink *link = shard->histories.first; more && link; link = link->next)
            more = visit(CONTAINER_OF(link, History, link), argument);
        pthread_mutex_unlock(&shard->mutex);
    }
}

static void forget_locked(History *history)
{
    list_remove(&history->link);
    free(history->runs);
    free(history->findings);
    history->context = 0;
}

/* It takes the place of the shard's oldest. */
static History *bury_locked(const History *history)
{
    Shard *shard = shard_of(history->context);
    History *grave = &graves[shard - shards][shard->burials++ % GRAVES_IN_SHARD];
    if (grave->context)
        forget_locked(grave);
    memcpy(grave, history, sizeof *grave);
    grave->comm = NULL;
    list_push(&shard->histories, &grave->link);
    return grave;
}

History *history_find_or_stand_in_locked(uint64_t context)
{
    History *history = history_find_locked(context);
    return history ? history : bury_locked(&(History){.context = context});
}

static void replace_stand_in_locked(History *history)
{
    History *own = graves[shard_of(history->context) - shards];
    for (History *grave = own; grave < own + GRAVES_IN_SHARD; grave++) {
        if (grave->context == history->context) {
            history->findings = grave->findings;
            history->mismatched = grave->mismatched;
            grave->findings = NULL;
            forget_locked(grave);
        }
    }
}

void history_open(History *history, Comm *comm)
{
    const int ranks = comm->size > comm->remote_size ? comm->size : comm->remote_size;
    while ((ranks - 1) >> history->rank_bits)
        history->rank_bits++;
    history->inter = comm->inter;
    history->rank = comm->rank;
    history->context = comm->contexts[PURPOSE_COLLECTIVE].id;
    history->comm = comm;
    history_lock(history->context);
    replace_stand_in_locked(history);
    list_push(&shard_of(history->context)->histories, &history->link);
    history_unlock(history->context);
}

void history_close(History *history)
{
    history_lock(history->context);
    list_remove(&history->link);
    if (history->runs_begun || history->findings)
        bury_locked(history);
    history_unlock(history->context);
}

HistoryCounts history_counts(uint64_t context)
{
    HistoryCounts counts = {0};
    history_lock(context);
    const History *history = history_find_locked(context);
    for (FormKind form = 0; history && form < FORM_KINDS; form++)
        counts.entered[form] = history_count(history, form);
    counts.latest = history ? history_latest(history, FORM_BLOCKING) : 0;
    history_unlock(context);
    return counts;
}

/* On an intercommunicator, some ranks know neither the root nor the operation. */
static Signature common_part(const History *history, Signature signature)
{
    return history->inter ? signature & SIGNATURE_FUNCTION : signature;
}

static uint32_t next_digest(uint32_t digest, uint64_t number, Signature common)
{
    return (uint32_t)(((digest + number) << 32 | common) * GOLDEN_RATIO >> 32) | 1;
}

/* Its stores pair with history_read. */
static void keep_run(KeptRun *run, uint64_t number, FormKind form, Signature signature, uint32_t digest)
{
    atomic_store_explicit(&run->start, number * FORM_KINDS + form, memory_order_release);
    atomic_store_explicit(&run->signature, signature, memory_order_release);
    atomic_store_explicit(&run->digest, form == FORM_BLOCKING ? digest : 0, memory_order_release);
}

/* Most communicators of a program that has many see only one run, which `latest` tells. */
static COLD void make_ring(History *history)
{
    KeptRun *runs = memory_alloc_or_wait(HISTORY_RUNS * sizeof *runs);
    for (FormKind form = 0; form < FORM_KINDS; form++)
        if (history_latest(history, form))
            keep_run(runs, 1, form, history_latest(history, form), history->digest);
    history->runs = runs;
}

void history_begin_run(History *history, FormKind form, Signature signature)
{
    const uint64_t number = history_count(history, form) + 1,
                   begun = atomic_load_explicit(&history->runs_begun, memory_order_relaxed);
    if (UNLIKELY(begun == 1))
        make_ring(history);
    const Signature common = common_part(history, signature);
    if (form == FORM_BLOCKING && common != common_part(history, history_latest(history, form)))
        history->digest = next_digest(history->digest, number, common);
    if (begun)
        keep_run(&atomic_load_explicit(&history->runs, memory_order_relaxed)[begun % HISTORY_RUNS], number,
                 form, signature, history->digest);
    atomic_store_explicit(&history->runs_begun, begun + 1, memory_order_release);
    atomic_store_explicit(&history->latest[form], signature, memory_order_release);
}

/* For a form that has no run in the ring: there is no ring yet, or runs of other forms have replaced all. */
static HistoryRun run_of_latest(const History *history, FormKind form, uint64_t entered, bool is_first)
{
    const Signature signature = history->latest[form];
    if (!is_first)
        return (HistoryRun){entered, signature, 0};
    return (HistoryRun){1, signature,
                        form == FORM_BLOCKING ? next_digest(0, 1, common_part(history, signature)) : 0};
}

/* The oldest run is left out, since the next may be replacing it. */
static bool try_to_read(const History *history, FormKind form, Past *past)
{
    const uint64_t begun = history->runs_begun; /* first, so that the count and `latest` belong together */
    past->entered = history->entered[form];
    past->run_count = 0;
    for (uint64_t age = 1; begun > 1 && age <= begun && age < HISTORY_RUNS; age++) {
        const KeptRun *run = &history->runs[(begun - age) % HISTORY_RUNS];
        const uint64_t start = run->start;
        if (start % FORM_KINDS == form)
            past->runs[past->run_count++] = (HistoryRun){start / FORM_KINDS, run->signature, run->digest};
    }
    if (!past->run_count && past->entered)
        past->runs[past->run_count++] = run_of_latest(history, form, past->entered, begun == 1);
    return history->runs_begun == begun;
}

void history_read(const History *history, FormKind form, Past *past)
{
    *past = (Past){.rank = history->rank};
    while (!try_to_read(history, form, past))
        continue;
    const char *call = history->call;
    if (call && form == FORM_BLOCKING)
        snprintf(past->call, sizeof past->call, "%s", error_public_name(call));
}

void past_of_one(Past *past, int rank, uint64_t number, Signature signature)
{
    *past = (Past){.entered = number, .rank = rank, .run_count = 1, .runs = {{number, signature, 0}}};
}

const HistoryRun *past_find(const Past *past, uint64_t number)
{
    for (uint32_t i = 0; number <= past->entered && i < past->run_count; i++)
        if (past->runs[i].first <= number)
            return &past->runs[i];
    return NULL;
}
