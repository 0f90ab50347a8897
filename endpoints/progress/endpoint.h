/* Which endpoint a thread has. An endpoint is a number: each layer keeps its own state for it, on cache lines
 * of its own, and guards that with locks. So any thread may serve any endpoint, and threads may share one. */
#pragma once

#include "locks/compiler.h"

enum { ENDPOINTS_MAX = 512, ENDPOINT_NONE = ENDPOINTS_MAX };

/* Starts the state of an endpoint. Processors fetch lines in pairs, so neighbours stay two lines apart. */
#define OWN_LINE_PAIR _Alignas(2 * CACHE_LINE)

extern unsigned endpoint_limit; /* fixed at start-up */

/* Every endpoint that has been used is below this, and so is 0. It never falls. */
extern _Atomic unsigned endpoint_count;

/* ENDPOINT_NONE until the thread first communicates. */
extern THREAD_LOCAL unsigned thread_endpoint;

COLD unsigned endpoint_acquire(void);

/* The lowest free endpoint becomes the thread's, until it exits. Past the limit it shares the least used. */
static ALWAYS_INLINE unsigned endpoint_of_thread(void)
{
    return LIKELY(thread_endpoint != ENDPOINT_NONE) ? thread_endpoint : endpoint_acquire();
}

/* Whether threads have had to share an endpoint. */
bool endpoints_ran_out(void);

/* Tells threads apart. */
extern THREAD_LOCAL char thread_token;

/* A pointer for each endpoint, in rows that are made on first use. Reading takes no lock, and gives NULL
 * for ENDPOINT_NONE. */
enum { ENDPOINT_ROW = 32 };

typedef struct {
    void *_Atomic *_Atomic rows[ENDPOINTS_MAX / ENDPOINT_ROW + 1];
} EndpointTable;

static ALWAYS_INLINE void *endpoint_table_get(const EndpointTable *table, unsigned endpoint)
{
    void *_Atomic *row = atomic_load(&table->rows[endpoint / ENDPOINT_ROW]);
    return LIKELY(row) ? atomic_load(&row[endpoint % ENDPOINT_ROW]) : NULL;
}

/* Where the pointer is kept, or NULL without memory. One thread at a time calls this. */
void *_Atomic *endpoint_table_place(EndpointTable *table, unsigned endpoint);
void endpoint_table_clear(EndpointTable *table);
