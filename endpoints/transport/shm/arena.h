/* A process's arena: the two files that it shares with the processes of its node.
 *
 *   controls   ArenaHeader | a RingControl for each ring that leads here
 *   blocks     the pages and payloads of the rings that lead away
 *
 * The processes that map an arena belong to one user and trust each other. */
#pragma once

#include "endpoints/transport/shm/shared_file.h"
#include "endpoints/transport/transport.h"

/* What it takes to map an arena. */
typedef struct {
    Owner owner;
    SegmentKey controls;
} ArenaKey;

/* Rings are named by the line of their control, and linked into stacks by RingControl.next. */
typedef struct {
    /* Fixed. */
    uint64_t cookie_address; /* in the owner, to try cross-memory copies on; or 0 */
    SegmentKey blocks;
    OwnedFile alert_ends[2];
    bool asymmetric; /* the owner's park_asymmetric */

    /* Read by every poll, and seldom written. */
    OWN_LINE_PAIR _Atomic uint32_t new_rings; /* that no endpoint serves yet */
    _Atomic bool departed, resting;

    OWN_LINE_PAIR _Atomic uint32_t controls_end; /* the line of the first that has never been used */
    _Atomic uint64_t free_controls;              /* a stack, under a count of its changes */
    OWN_LINE _Atomic uint32_t alerts;

    Doorbell doorbells[TOPICS];

    struct {
        OWN_LINE_PAIR _Atomic uint32_t woken_rings; /* dormant ones that have records again */
        OWN_LINE _Atomic uint64_t shared_words[SHARED_WORDS];
    } endpoints[ENDPOINTS_MAX];
} ArenaHeader;

enum {
    ATTENTION_DORMANT = 1, /* the receiver does not poll this ring: push it on `woken_rings` */
    ATTENTION_FENCE = 2,   /* one side cannot use membarrier */
    ATTENTION_ENDPOINT = 4 /* times the receiver's endpoint that serves the ring */
};

/* Positions in a ring count cache lines, of records and of their payloads, and never wrap. */
typedef struct {
    /* Read by every send, and seldom written. */
    OWN_LINE_PAIR _Atomic uint32_t attention;
    _Atomic uint32_t next;
    uint32_t first_page;
    uint32_t channel;
    ArenaKey sender;
    ProcessName name;
    struct ShmReader *reader; /* the receiver's */

    OWN_LINE_PAIR _Atomic uint64_t consumed; /* a position, by the receiver, after each batch */
    OWN_LINE_PAIR _Atomic uint64_t sent;     /* packets, by the sender */
    OWN_LINE_PAIR char unused;
} RingControl;

_Static_assert(sizeof(RingControl) == 512, "a power of two, so that none lies in two extents");

/* A mapped arena. */
typedef struct ShmPeer {
    ArenaHeader *header; /* NULL once it is unmapped */
    SharedFile controls, blocks;
    ArenaKey key;
    int number;
    bool asymmetric;
    _Atomic bool gone;
    _Atomic int copy_pid;         /* its id in this namespace, while copies work (cross_copy.c) */
    _Atomic int alert_descriptor; /* 0 until opened */
    int alert_reader;             /* 0 unless that is only for writing */

    Lock lock;
    struct ShmWriter *writers;
} ShmPeer;

extern ShmPeer arena_self;

Result arena_create(void);

/* Maps the arena of a peer, unless it is mapped. NULL after result_fail. */
ShmPeer *arena_attach(const ArenaKey *key, int number);

bool arena_has_ended(ShmPeer *peer);

/* For a process of another job that has ended: once its rings are closed, and once nothing else uses it. */
void arena_unmap(ShmPeer *peer);
void arena_forget(ShmPeer *peer);

/* The line of a zeroed control in a peer's arena, which is mapped; 0 without memory. */
uint32_t arena_take_control(ShmPeer *peer);

/* For this process's own, once the ring's sender has ended. */
void arena_free_control(RingControl *control, uint32_t line);

void arena_push_ring(_Atomic uint32_t *stack, RingControl *control, uint32_t line);
