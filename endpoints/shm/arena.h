/* A process's arena: the one segment that it shares with the processes of its node.
 *
 *   ArenaHeader | RingControl for each ring that leads here | blocks of the rings that lead away
 *
 * The processes that map an arena belong to one user and trust each other. */
#pragma once

#include "endpoints/peer.h"
#include "endpoints/shm/record.h"

enum { ARENA_RINGS_MAX = 1 << 16 };

/* What it takes to map an arena. */
typedef struct {
    uint64_t cookie; /* random, and also in the header: a reused process id does not pass for its old owner */
    int pid, descriptor;
} ArenaKey;

typedef struct {
    /* Fixed. */
    uint64_t cookie;
    uint64_t cookie_address; /* in the owner, to try cross-memory copies on */
    int alert_descriptor;
    bool asymmetric; /* the owner's park_asymmetric */

    /* Read by every send and poll, and seldom written. */
    OWN_LINE _Atomic EndpointSet sleeping; /* a thread may be asleep, waiting for these */
    _Atomic EndpointSet open;              /* these have ever had a ring or a hook */

    /* For each endpoint, the receive whose second half either side may still claim to copy; or 0. */
    OWN_LINE _Atomic uint64_t unclaimed[ENDPOINTS_MAX];

    OWN_LINE _Atomic uint32_t futex;
    _Atomic uint32_t rings;
    _Atomic bool alert_armed;

    /* For each endpoint, a stack of the rings that it does not poll and that have records: 1 + an index. */
    struct {
        OWN_LINE _Atomic uint32_t top;
    } bells[ENDPOINTS_MAX];
} ArenaHeader;

enum {
    ATTENTION_PARKED = 1, /* the receiver does not poll this ring: ring its bell */
    ATTENTION_FENCE = 2   /* one side cannot use membarrier */
};

/* Positions in a ring count cache lines, of records and of their payloads, and never wrap. */
typedef struct {
    /* Read by every send, and seldom written. */
    OWN_LINE _Atomic uint32_t attention;
    uint32_t next_bell;
    uint32_t first_segment;
    ArenaKey sender;
    ProcessName name;
    struct ShmReader *reader; /* the receiver's */

    OWN_LINE _Atomic uint64_t consumed;      /* by the receiver, after each batch */
    OWN_LINE _Atomic uint64_t segment_start; /* by the sender: where its current segment begins */
} RingControl;

/* A mapped arena. */
typedef struct ShmPeer {
    ArenaHeader *header;
    ArenaKey key;
    bool asymmetric;
    _Atomic int can_copy;         /* 0 until tried, then 1 or -1 */
    _Atomic int alert_descriptor; /* 0 until opened */
} ShmPeer;

extern ShmPeer arena_self;

Result arena_create(void);

/* Maps an arena, unless it is mapped. NULL after result_fail. */
ShmPeer *arena_attach(const ArenaKey *key);

/* Opens a descriptor of another process, as open() would. */
int arena_open_descriptor(int pid, int descriptor, int flags);

static inline RingControl *arena_ring(ArenaHeader *header, uint32_t index)
{
    return (RingControl *)(header + 1) + index;
}

/* Blocks are named by their offset in cache lines. */
static ALWAYS_INLINE void *arena_block(const ArenaHeader *header, uint32_t line)
{
    return (char *)header + (size_t)line * CACHE_LINE;
}

/* Takes lines of this process's arena for good. 0 if it is full. */
uint32_t arena_take(uint32_t lines);

/* The bytes that are left, once those are less than a quarter; until then UINT64_MAX. */
uint64_t arena_reserve(void);

/* Wakes the threads of the arena's owner that sleep for any of these endpoints. */
COLD void arena_wake(ArenaHeader *header, EndpointSet endpoints);

static ALWAYS_INLINE void arena_wake_if_asleep(ArenaHeader *header, EndpointSet endpoints)
{
    if (UNLIKELY(atomic_load_explicit(&header->sleeping, memory_order_relaxed) & endpoints))
        arena_wake(header, endpoints);
}

/* The futex bits of a set. The top bit is left for progress.c. */
static inline uint32_t arena_futex_bits(EndpointSet endpoints)
{
    return (uint32_t)((endpoints | endpoints >> 31 | endpoints >> 62) & 0x7fffffff);
}
