/* What each endpoint counts, for reports and MPI_T. Any thread may read a counter at any time. Adding is not
 * atomic, so threads that share an endpoint may lose a count. */
#pragma once

#include "endpoints/progress/endpoint.h"

typedef enum {
#define COUNTER(id, ...) id,
#include "endpoints/progress/counters.def"
#undef COUNTER
    COUNTER_COUNT
} Counter;

/* Sends, arrivals and waits for locks are counted by each channel, matcher and lock instead. endpoint_counter
 * adds those. */
typedef struct {
    OWN_LINE_PAIR _Atomic uint64_t values[COUNTER_COUNT];
} Counters;

extern Counters endpoint_counters[ENDPOINTS_MAX];

static ALWAYS_INLINE void endpoint_count_event(unsigned endpoint, Counter counter)
{
    counter_add(&endpoint_counters[endpoint].values[counter], 1);
}
