/* Finds histories by their communicators' contexts. Its locks are pthread mutexes, since Strand's own are off
 * below MPI_THREAD_MULTIPLE. They are many, so that threads which make communicators seldom meet. */
#include "src/coll/history.h"

#include <pthread.h>

enum { SHARD_BITS = 6 };

typedef struct {
    OWN_LINE pthread_mutex_t mutex;
    List histories;
} Shard;

static Shard shards[1 << SHARD_BITS];

THREAD_LOCAL const Comm *history_waiting_on;

__attribute__((constructor)) static void make_shards(void)
{
    for (size_t i = 0; i < COUNT_OF(shards); i++)
        pthread_mutex_init(&shards[i].mutex, NULL);
}

static Shard *lock_shard(uint64_t context)
{
    Shard *shard = &shards[context / CONTEXT_ID_SPAN * 0x9e3779b97f4a7c15U >> (64 - SHARD_BITS)];
    pthread_mutex_lock(&shard->mutex);
    return shard;
}

void history_open(History *history, const Comm *comm)
{
    history->context = comm->contexts[PURPOSE_COLLECTIVE].id;
    Shard *shard = lock_shard(history->context);
    list_push(&shard->histories, &history->link);
    pthread_mutex_unlock(&shard->mutex);
}

void history_close(History *history)
{
    Shard *shard = lock_shard(history->context);
    list_remove(&history->link);
    pthread_mutex_unlock(&shard->mutex);
}

HistoryCounts history_counts(uint64_t context)
{
    HistoryCounts counts = {0};
    Shard *shard = lock_shard(context);
    for (const ListLink *link = shard->histories.first; link; link = link->next) {
        const History *history = CONTAINER_OF(link, History, link);
        if (history->context / CONTEXT_ID_SPAN != context / CONTEXT_ID_SPAN)
            continue;
        for (FormKind form = 0; form < FORM_KINDS; form++)
            counts.entered[form] = history_count(history, form);
        counts.latest = atomic_load_explicit(&history->latest, memory_order_relaxed);
    }
    pthread_mutex_unlock(&shard->mutex);
    return counts;
}
