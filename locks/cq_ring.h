/* The buffer of a completion queue: a lock-free ring from one producer to one consumer, with an
 * overflow that keeps order. Each side may be any thread that holds that side's lock. */
#pragma once

#include "locks/compiler.h"

typedef struct {
    void *context; /* the operation */
    void *buffer;
    size_t length;
    uint32_t kind; /* the producer's to define */
    int32_t error; /* 0, or the network's error number */
} CqEntry;

typedef struct CqRing CqRing;

/* `capacity` is a power of two, at least 2. Returns NULL without memory. */
CqRing *cq_ring_create(unsigned capacity);
void cq_ring_destroy(CqRing *ring);

/* Fails only if the ring is full and there is no memory for the overflow. */
bool cq_ring_push_spsc(CqRing *ring, const CqEntry *entry);
bool cq_ring_pop_spsc(CqRing *ring, CqEntry *entry);
