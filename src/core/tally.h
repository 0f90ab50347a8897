/* The pins of requests. Each thread counts, in a table of its own, how often it has put an object into a
 * request and how often it has taken it out of one. So a pin writes nothing shared, a request may end in
 * another thread than it began in, and whether any request pins an object is known without looking at one. */
#pragma once

#include "src/core/object.h"

/* Only its thread counts. The counts wrap round. */
typedef struct {
    const Object *_Atomic object;
    _Atomic uint32_t pinned, unpinned;
} Tally;

/* Open addressing with linear probing. */
typedef struct {
    Tally *slots;
    size_t mask;
} TallyTable;

extern THREAD_LOCAL TallyTable thread_tallies;

/* Finds or adds the calling thread's tally. */
Tally *tally_search(Object *object);

static ALWAYS_INLINE size_t tally_home(const TallyTable *table, const Object *object)
{
    return (uint32_t)(uintptr_t)object * 0x9e3779b1U >> 20 & table->mask;
}

/* NULL if it takes a search. */
static ALWAYS_INLINE Tally *tally_at_home(const Object *object)
{
    Tally *tally = &thread_tallies.slots[tally_home(&thread_tallies, object)];
    return LIKELY(atomic_load_explicit(&tally->object, memory_order_relaxed) == object) ? tally : NULL;
}

static ALWAYS_INLINE Tally *tally_of(Object *object)
{
    Tally *tally = tally_at_home(object);
    return LIKELY(tally) ? tally : tally_search(object);
}

static ALWAYS_INLINE void tally_count(_Atomic uint32_t *count)
{
    atomic_store_explicit(count, atomic_load_explicit(count, memory_order_relaxed) + 1,
                          memory_order_release); /* pairs with tallies_pin */
}

/* `object` is a communicator or a datatype, or NULL. */
static ALWAYS_INLINE void tally_pin(Object *object)
{
    if (object && atomic_load_explicit(&object->pinning, memory_order_relaxed) != PINNED_NEVER)
        tally_count(&tally_of(object)->pinned);
}

/* tally_pin with no call. Returns false, having done nothing, if it would take one. */
static ALWAYS_INLINE bool tally_try_pin(Object *object)
{
    if (atomic_load_explicit(&object->pinning, memory_order_relaxed) == PINNED_NEVER)
        return true;
    Tally *tally = tally_at_home(object);
    if (LIKELY(tally))
        tally_count(&tally->pinned);
    return tally;
}

/* The last pin of a released object destroys it, so call with no lock held. */
static ALWAYS_INLINE void tally_unpin(Object *object)
{
    const Pinning pinning =
        object ? atomic_load_explicit(&object->pinning, memory_order_relaxed) : PINNED_NEVER;
    if (pinning == PINNED_NEVER)
        return;
    tally_count(&tally_of(object)->unpinned);
    if (UNLIKELY(pinning == PINNED_RETIRED))
        object_reconsider(object);
}

/* Whether some request pins the object. It costs a look at one thread's table, or at those of all threads
 * if several have pinned it. */
bool tallies_pin(const Object *object);

/* For an object that nothing pins, before its address can be another's. */
void tallies_forget(const Object *object);
