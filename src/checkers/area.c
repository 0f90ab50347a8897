#include "src/checkers/area.h"

#include "endpoints/base/checker.h"

#include <pthread.h>
#include <stdlib.h>

/* The validity of an area that has undefined bytes, while it is being sent. */
typedef struct Saved {
    struct Saved *next;
    uint64_t owner;
    Area area;
    char bits[]; /* in packed order */
} Saved;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static Saved *all_saved;

/* `at` counts from the start of the area. Returns whether to go on. */
typedef bool ByteVisitor(void *run, size_t size, size_t at, void *argument);

static bool visit_runs(const Area *area, ByteVisitor *visit, void *argument)
{
    RunCursor cursor;
    datatype_runs_start(&cursor, area->type, area->offset, area->size);
    size_t at = 0;
    for (Run run; datatype_runs_next(&cursor, &run); at += (size_t)run.size)
        if (!visit((void *)(area->base + (uintptr_t)run.displacement), (size_t)run.size, at, argument))
            return false;
    return true;
}

static bool read_run(void *run, size_t size, UNUSED size_t at, void *function)
{
    checker_access(run, size, false, function);
    return true;
}

static bool write_run(void *run, size_t size, UNUSED size_t at, void *function)
{
    checker_access(run, size, true, function);
    return true;
}

void area_access(const Area *area, const void *function)
{
    if (checker == CHECKER_THREADS && area->size > 0)
        visit_runs(area, area->flags & AREA_WRITTEN ? write_run : read_run, (void *)function);
}

static bool is_run_defined(void *run, size_t size, UNUSED size_t at, UNUSED void *argument)
{
    return memcheck_is_defined(run, size);
}

static bool define_run(void *run, size_t size, UNUSED size_t at, UNUSED void *argument)
{
    memcheck_define(run, size);
    return true;
}

static bool save_run(void *run, size_t size, size_t at, void *bits)
{
    memcheck_save_validity(run, size, (char *)bits + at);
    return true;
}

static bool restore_run(void *run, size_t size, size_t at, void *bits)
{
    memcheck_restore_validity(run, size, (char *)bits + at);
    return true;
}

/* The addresses from its lowest byte to its highest. */
static Span span_of(const Area *area)
{
    const Datatype *type = area->type;
    Span span = datatype_span(type, area->size / type->size);
    span.low += (int64_t)area->base + area->offset / type->size * type->extent;
    return span;
}

static void forget_overlapping_locked(Span span)
{
    for (Saved **link = &all_saved, *saved; (saved = *link);) {
        const Span other = span_of(&saved->area);
        if (other.low < span.low + span.size && span.low < other.low + other.size) {
            *link = saved->next;
            free(saved);
        } else {
            link = &saved->next;
        }
    }
}

static void save_locked(const Area *area, uint64_t owner)
{
    Saved *saved = calloc(1, sizeof *saved + (size_t)area->size);
    if (!saved)
        return;
    *saved = (Saved){all_saved, owner, *area};
    visit_runs(area, save_run, saved->bits);
    all_saved = saved;
}

void area_define(const Area *area, uint64_t owner)
{
    if (checker != CHECKER_MEMCHECK || (area->flags & (AREA_READ | AREA_LOCAL)) != AREA_READ)
        return;
    pthread_mutex_lock(&mutex);
    forget_overlapping_locked(span_of(area));
    if (!visit_runs(area, is_run_defined, NULL)) {
        if (!(area->flags & AREA_WRITTEN))
            save_locked(area, owner);
        visit_runs(area, define_run, NULL);
    }
    pthread_mutex_unlock(&mutex);
}

void areas_end_defining(uint64_t owner, bool restore)
{
    if (checker != CHECKER_MEMCHECK)
        return;
    pthread_mutex_lock(&mutex);
    for (Saved **link = &all_saved, *saved; (saved = *link);) {
        if (saved->owner != owner) {
            link = &saved->next;
            continue;
        }
        if (restore)
            visit_runs(&saved->area, restore_run, saved->bits);
        *link = saved->next;
        free(saved);
    }
    pthread_mutex_unlock(&mutex);
}
