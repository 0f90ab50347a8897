/* Allocation for the whole library, so that tests can make the Nth call fail. Release with free(). */
#pragma once

#include "endpoints/base/heap.h"

#include <stdlib.h>

void *memory_alloc(size_t size);
void *memory_zeroed(size_t count, size_t size);
void *memory_resize(void *block, size_t size);
char *memory_copy_text(const char *text);

/* Zeroed, and on cache lines of its own. */
void *memory_lines(size_t size);

/* On pairs of lines, which processors fetch together: for what a thread writes with every message. */
void *memory_line_pairs(size_t size);

/* As those above, for packet handlers and others with no caller to report to. They wait
 * for memory, and end the job if none comes. */
void *memory_lines_or_wait(size_t size);
void *memory_line_pairs_or_wait(size_t size);
void *memory_alloc_or_wait(size_t size);
void *memory_resize_or_wait(void *block, size_t size);

/* One step of such a wait; `attempts` starts at 0. */
void memory_wait(unsigned *attempts);

/* Set while some layer may hold more idle memory than it is meant to keep: see progress/tidy.h. */
typedef struct {
    OWN_LINE _Atomic bool noted;
} MemoryExcess;

extern MemoryExcess memory_excess;

static inline void memory_note_excess(void)
{
    if (!memory_excess.noted)
        memory_excess.noted = true;
}

/* Makes every Nth allocation fail from now on; 0 for none. */
void memory_fail_every(uint64_t period);

/* Counts an allocation made by other means, and says whether it has to fail. */
bool memory_refused(void);
