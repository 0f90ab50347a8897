#include "endpoints/base/memory.h"

#include "endpoints/base/result.h"
#include "endpoints/base/ulimits.h"

#include <string.h>
#include <time.h>

static _Atomic uint64_t failure_period, allocations;
static THREAD_LOCAL unsigned
    spared; /* an injected shortage passes for a thread that waits, as a real one may */

void memory_fail_every(uint64_t period)
{
    atomic_store_explicit(&failure_period, period, memory_order_relaxed);
}

bool memory_refused(void)
{
    const uint64_t period = atomic_load_explicit(&failure_period, memory_order_relaxed);
    if (LIKELY(!period))
        return false;
    if (spared) {
        spared--;
        return false;
    }
    return atomic_fetch_add(&allocations, 1) % period == period - 1;
}

void *memory_alloc(size_t size)
{
    return memory_refused() ? NULL : malloc(size_max(size, 1));
}

void *memory_zeroed(size_t count, size_t size)
{
    return memory_refused() ? NULL : calloc(size_max(count, 1), size_max(size, 1));
}

void *memory_resize(void *block, size_t size)
{
    return memory_refused() ? NULL : realloc(block, size_max(size, 1));
}

char *memory_copy_text(const char *text)
{
    return memory_refused() ? NULL : strdup(text);
}

static void *zeroed_units(size_t size, size_t unit)
{
    if (memory_refused() || size > SIZE_MAX / 2)
        return NULL;
    size = size_round_up(size_max(size, 1), unit);
    void *block = aligned_alloc(unit, size);
    return block ? memset(block, 0, size) : NULL;
}

void *memory_lines(size_t size)
{
    return zeroed_units(size, CACHE_LINE);
}

void *memory_line_pairs(size_t size)
{
    return zeroed_units(size, 2 * (size_t)CACHE_LINE);
}

void memory_wait(unsigned *attempts)
{
    spared = *attempts > 0 ? 64 : 0;
    enum { AT_ONCE = 3, PAUSE_NANOSECONDS = 1000000, ATTEMPTS_MAX = 10000 };
    char limits[ULIMITS_TEXT_MAX];
    if (++*attempts > ATTEMPTS_MAX)
        result_fatal("out of memory for 10 seconds while handling a message%s", ulimits_on_memory(limits));
    if (*attempts > AT_ONCE)
        nanosleep(&(struct timespec){0, PAUSE_NANOSECONDS}, NULL);
}

static void *allocate_or_wait(void *(*allocate)(size_t), size_t size)
{
    void *block;
    for (unsigned attempts = 0; !(block = allocate(size));)
        memory_wait(&attempts);
    return block;
}

void *memory_lines_or_wait(size_t size)
{
    return allocate_or_wait(memory_lines, size);
}

void *memory_line_pairs_or_wait(size_t size)
{
    return allocate_or_wait(memory_line_pairs, size);
}

void *memory_alloc_or_wait(size_t size)
{
    return allocate_or_wait(memory_alloc, size);
}

void *memory_resize_or_wait(void *block, size_t size)
{
    void *resized;
    for (unsigned attempts = 0; !(resized = memory_resize(block, size));)
        memory_wait(&attempts);
    return resized;
}

MemoryExcess memory_excess;
