/* A table of pointers by stream number, which takes memory only for the groups of numbers in use. A zeroed
 * one is empty. Any thread may read it without a lock; writers take turns. */
#pragma once

#include "endpoints/base/memory.h"
#include "src/rma/format.h"

enum { TABLE_GROUP = 64 };

typedef struct {
    void *_Atomic *_Atomic groups[STREAMS_MAX / TABLE_GROUP];
} StreamTable;

static ALWAYS_INLINE void *table_find(const StreamTable *table, unsigned number)
{
    void *_Atomic *group = atomic_load_explicit(&table->groups[number / TABLE_GROUP], memory_order_acquire);
    return LIKELY(group) ? atomic_load_explicit(&group[number % TABLE_GROUP], memory_order_acquire) : NULL;
}

/* It waits for memory. */
static inline void table_put(StreamTable *table, unsigned number, void *value)
{
    if (!table->groups[number / TABLE_GROUP])
        table->groups[number / TABLE_GROUP] = memory_lines_or_wait(TABLE_GROUP * sizeof(void *));
    table->groups[number / TABLE_GROUP][number % TABLE_GROUP] = value;
}

/* Leaves what the entries point to alone. */
static inline void table_free(StreamTable *table)
{
    for (size_t i = 0; i < COUNT_OF(table->groups); i++)
        free(table->groups[i]);
}
