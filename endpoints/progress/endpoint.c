/* Gives endpoints to threads, and takes them back as threads exit. Any thread may enter. */
#include "endpoints/progress/endpoint.h"

#include "endpoints/base/memory.h"
#include "endpoints/progress/doorbell.h"

#include <pthread.h>

unsigned endpoint_limit = 1;
_Atomic unsigned endpoint_count = 1;
THREAD_LOCAL unsigned thread_endpoint = ENDPOINT_NONE;
THREAD_LOCAL char thread_token;

/* Not a Lock: a thread gives its endpoint back as it exits, whatever the thread level. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static unsigned users[ENDPOINTS_MAX];
static _Atomic bool ran_out;
static pthread_key_t exit_key;

static void thread_exits(void *count)
{
    pthread_mutex_lock(&mutex);
    --*(unsigned *)count;
    pthread_mutex_unlock(&mutex);
    thread_endpoint = ENDPOINT_NONE;
}

__attribute__((constructor)) static void create_exit_key(void)
{
    pthread_key_create(&exit_key, thread_exits);
}

unsigned endpoint_acquire(void)
{
    unsigned chosen = 0;
    pthread_mutex_lock(&mutex);
    for (unsigned other = 1; users[chosen] && other < endpoint_limit; other++)
        if (users[other] < users[chosen])
            chosen = other;
    if (users[chosen]++)
        ran_out = true;
    const bool opened = chosen == endpoint_count;
    if (opened)
        endpoint_count++;
    pthread_mutex_unlock(&mutex);
    pthread_setspecific(exit_key, &users[chosen]);
    if (opened)
        progress_wake(TOPIC_NEW_ENDPOINT);
    return thread_endpoint = chosen;
}

bool endpoints_ran_out(void)
{
    return ran_out;
}

void *_Atomic *endpoint_table_place(EndpointTable *table, unsigned endpoint)
{
    void *_Atomic *_Atomic *row = &table->rows[endpoint / ENDPOINT_ROW];
    if (!*row)
        *row = memory_lines(ENDPOINT_ROW * sizeof **row);
    return *row ? &(*row)[endpoint % ENDPOINT_ROW] : NULL;
}

void endpoint_table_clear(EndpointTable *table)
{
    for (size_t i = 0; i < COUNT_OF(table->rows); i++)
        free(atomic_exchange(&table->rows[i], NULL));
}
