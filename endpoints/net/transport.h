/* What the network layer asks of a network library: reliable delivery, in any order, of frames into posted
 * buffers, of tagged data whose receive is posted, and perhaps of one-sided operations.
 *
 * A wire is one port's share of the library. Calls that take one are made with that port's lock held, and
 * different wires are used at the same time. */
#pragma once

#include "endpoints/net/providers.h"
#include "endpoints/net/rma.h"
#include "locks/cq_ring.h"

enum { ADDRESS_MAX = 384, REMOTE_KEY_MAX = NET_KEY_BYTES - 24, WIRE_POLL_MAX = 16, TAG_BITS = 48 };

typedef struct Wire Wire;

typedef struct {
    uint32_t size;
    unsigned char bytes[ADDRESS_MAX];
} Address;

/* A remote port, as one wire knows it. */
typedef struct {
    uint64_t number;
    union {
        uint64_t first_context;
        void *handle;
    };
} Destination;

/* A registered region, as every process knows it. */
typedef struct {
    uint64_t size;
    uint64_t base; /* the remote address of its first byte */
    uint64_t key_size;
    unsigned char key[REMOTE_KEY_MAX];
} RemoteRegion;

typedef enum {
    OPERATION_FRAME_SEND,
    OPERATION_FRAME_RECEIVE,
    OPERATION_BULK_SEND,
    OPERATION_BULK_RECEIVE,
    OPERATION_PUT,
    OPERATION_GET,
    OPERATION_ATOMIC,
    OPERATION_WITNESS /* never posted: it stands for counted operations in reports of failure */
} OperationKind;

/* What an atomic operation's `data` points to. */
typedef struct {
    uint64_t operand, compare, old;
    NetType type;
    NetOperator action;
} AtomicCell;

typedef struct Operation {
    void *scratch[8];   /* the transport's from post to completion; it has to come first */
    void *registration; /* the transport's until `release`; starts as NULL */
    OperationKind kind;
    void *data;
    size_t size;
    size_t capacity; /* how much of `data` this and later posts of the operation may cover */
    uint64_t tag;    /* of bulk data; below 2^TAG_BITS */
    bool expendable; /* a frame that is sent again if it is lost */

    /* For one-sided operations. */
    const RemoteRegion *region;
    void **region_handle; /* the transport's, for this region and wire; starts as NULL */
    size_t offset;
    struct Operation *witness; /* if set, success is only counted, and the operation is free once posted */

    /* The network layer's. */
    struct Operation *next;
    struct Route *route;
    struct Task *task;
} Operation;

typedef struct {
    NetProvider provider;
    size_t transfer_max;
    size_t receives_max; /* that a wire takes at a time, of frames and bulk data together; 0 for any number */
    bool one_sided;
    bool counters;
    bool crossings; /* connections that two sides make at once may lose what is sent first */
    bool dozes;     /* an idle wire has no descriptor, so it is polled ever more seldom */
} Abilities;

typedef enum {
    WIRE_READY = -3, /* poll it again at once */
    WIRE_BUSY = -2,  /* poll it again soon */
    WIRE_NO_DESCRIPTOR = -1
} WireSleep;

typedef struct {
    Result (*start)(bool loopback_only, Abilities *abilities);
    void (*stop)(void);

    /* Several threads may open wires at once. */
    Result (*open)(unsigned index, Wire **wire, Address *address);
    void (*close)(Wire *wire);

    /* Does not wait for the peer. */
    Result (*connect)(Wire *wire, const Address *address, Destination *destination);

    /* RESULT_OK, RESULT_RETRY or RESULT_FAILED. A receive has no destination. A put completes once its data
     * is in the target's memory, and a send once its buffer is free. */
    Result (*post)(Wire *wire, const Destination *destination, Operation *operation);

    /* Frees `registration`, which is not NULL. */
    void (*release)(Operation *operation);

    /* Makes progress, and reports up to WIRE_POLL_MAX operations: `context`, `length` and `error`. */
    unsigned (*poll)(Wire *wire, CqEntry *entries);
    const char *(*describe)(int error);

    /* A descriptor that becomes readable when a poll is due, or a WireSleep. */
    int (*prepare_sleep)(Wire *wire);

    /* The rest is needed only where Abilities promises it. Regions belong to wire 0. */
    Result (*expose)(Wire *wire, void *base, RemoteRegion *region, void **handle);
    void (*conceal)(void *handle);
    void (*forget_region)(void *region_handle); /* NULL if the transport sets none */

    /* At most the number of counted operations that have completed; exactly that when none is in flight. */
    uint64_t (*counted)(Wire *wire);

    /* What the library claims. NULL if it has no atomic operations. */
    bool (*offers_atomic)(Wire *wire, NetType type, NetOperator action);
} Transport;

extern const Transport ofi_transport, ucx_transport;

Result ofi_list_providers(NetProviders *found);
void ucx_version(char *text, size_t size);

/* As net_start, on a transport of the caller's. */
Result net_start_on(const Transport *chosen, bool loopback_only);

/* Ends the job if the kernel has no random bytes. */
uint64_t net_random(void);
