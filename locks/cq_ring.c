/* A chain of ck_rings. The producer fills the newest, and when that is full links one of twice the size.
 * The consumer leaves a ring only when it is empty and has a successor, so order is kept. */
#include "locks/cq_ring.h"

#include "locks/sanitizer.h"

#include <ck_ring.h>
#include <stdlib.h>

struct cq_slot {
    CqEntry entry;
};

CK_RING_PROTOTYPE(cq, cq_slot)

typedef struct Link {
    ck_ring_t ring;
    struct Link *_Atomic next;
    struct cq_slot slots[];
} Link;

struct CqRing {
    Link *newest; /* the producer's */
    Link *oldest; /* the consumer's */
};

static Link *link_create(unsigned capacity)
{
    Link *link = malloc(sizeof *link + capacity * sizeof *link->slots);
    if (link) {
        ck_ring_init(&link->ring, capacity);
        atomic_init(&link->next, NULL);
    }
    return link;
}

/* ThreadSanitizer cannot see the fences that guard the slots, so it is kept from looking at those, and told
 * instead that each push comes before the pop that returns it. */
static bool link_push(Link *link, const CqEntry *entry)
{
    sanitizer_ignore_begin();
    const bool pushed = ck_ring_enqueue_spsc_cq(&link->ring, link->slots, &(struct cq_slot){*entry});
    sanitizer_ignore_end();
    return pushed;
}

static bool link_pop(Link *link, CqEntry *entry)
{
    struct cq_slot slot;
    sanitizer_ignore_begin();
    const bool popped = ck_ring_dequeue_spsc_cq(&link->ring, link->slots, &slot);
    sanitizer_ignore_end();
    if (popped)
        *entry = slot.entry;
    return popped;
}

CqRing *cq_ring_create(unsigned capacity)
{
    CqRing *ring = malloc(sizeof *ring);
    Link *link = link_create(capacity);
    if (!ring || !link) {
        free(ring);
        free(link);
        return NULL;
    }
    ring->newest = ring->oldest = link;
    return ring;
}

void cq_ring_destroy(CqRing *ring)
{
    for (Link *link = ring ? ring->oldest : NULL, *next; link; link = next) {
        next = link->next;
        free(link);
    }
    free(ring);
}

bool cq_ring_push_spsc(CqRing *ring, const CqEntry *entry)
{
    sanitizer_release(ring);
    if (LIKELY(link_push(ring->newest, entry)))
        return true;
    Link *link = link_create(2 * ck_ring_capacity(&ring->newest->ring));
    if (!link)
        return false;
    link_push(link, entry);
    atomic_store_explicit(&ring->newest->next, link, memory_order_release);
    ring->newest = link;
    return true;
}

bool cq_ring_pop_spsc(CqRing *ring, CqEntry *entry)
{
    for (;;) {
        /* Read first: a ring that has a successor gets no more entries, so empty then means finished. */
        Link *next = atomic_load_explicit(&ring->oldest->next, memory_order_acquire);
        if (link_pop(ring->oldest, entry)) {
            sanitizer_acquire(ring);
            return true;
        }
        if (!next)
            return false;
        free(ring->oldest);
        ring->oldest = next;
    }
}
