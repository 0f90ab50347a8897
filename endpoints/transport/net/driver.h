/* What the network layer asks of a driver, which is the code for one network library: reliable delivery, in
 * any order, of frames into posted buffers, of tagged data whose receive is posted, and perhaps of one-sided
 * operations.
 *
 * A context set is one worker's share of the library. Calls that take one are made with that worker's lock
 * held, and different sets are used at the same time. */
#pragma once

#include "endpoints/transport/net/providers.h"
#include "endpoints/transport/net/rma.h"
#include "locks/cq_ring.h"

enum { ADDRESS_MAX = 384, REMOTE_KEY_MAX = NET_KEY_BYTES - 24, DRIVER_POLL_MAX = 16, TAG_BITS = 48 };

typedef struct ContextSet ContextSet;

typedef struct {
    uint32_t size;
    unsigned char bytes[ADDRESS_MAX];
} Address;

/* A remote worker, as one context set knows it. */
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
    WORK_FRAME_SEND,
    WORK_FRAME_RECEIVE,
    WORK_BULK_SEND,
    WORK_BULK_RECEIVE,
    WORK_PUT,
    WORK_GET,
    WORK_ATOMIC,
    WORK_WITNESS /* never posted: it stands for counted operations in reports of failure */
} WorkKind;

/* What an atomic operation's `data` points to. */
typedef struct {
    uint64_t operand, compare, old;
    NetType type;
    NetOperator action;
} AtomicCell;

typedef struct WorkRequest {
    void *scratch[8];   /* the driver's from post to completion; it has to come first */
    void *registration; /* the driver's until `release`; starts as NULL */
    WorkKind kind;
    void *data;
    size_t size;
    size_t capacity; /* how much of `data` this and later posts of the work request may cover */
    uint64_t tag;    /* of bulk data; below 2^TAG_BITS */
    bool expendable; /* a frame that is sent again if it is lost */

    /* For one-sided operations. */
    const RemoteRegion *region;
    void **region_handle; /* the driver's, for this region and context set; starts as NULL */
    size_t offset;
    struct WorkRequest
        *witness; /* if set, success is only counted, and the work request is free once posted */

    /* The network layer's. */
    struct WorkRequest *next;
    struct Connection *connection;
    struct Task *task;
} WorkRequest;

typedef struct {
    NetProvider provider;
    size_t transfer_max;
    size_t receives_max; /* that a context set takes at a time, of frames and bulk data together; 0 for any
                            number */
    bool one_sided;
    bool counters;
    bool crossings;        /* connections that two sides make at once may lose what is sent first */
    bool lacks_descriptor; /* an idle context set has no descriptor, so it is polled ever more seldom */
} Abilities;

typedef enum {
    DRIVER_READY = -3, /* poll it again at once */
    DRIVER_BUSY = -2,  /* poll it again soon */
    DRIVER_NO_DESCRIPTOR = -1
} DriverSleep;

typedef struct Driver {
    Result (*start)(bool loopback_only, Abilities *abilities);
    void (*stop)(void);

    /* Several threads may open context sets at once. */
    Result (*open)(unsigned index, ContextSet **contexts, Address *address);
    void (*close)(ContextSet *contexts);

    /* Does not wait for the peer. */
    Result (*connect)(ContextSet *contexts, const Address *address, Destination *destination);

    /* Nothing is in flight to it, and its process has ended. May be NULL. */
    void (*disconnect)(ContextSet *contexts, const Destination *destination);

    /* RESULT_OK, RESULT_RETRY or RESULT_FAILED. A receive has no destination. A put completes once its data
     * is in the target's memory, and a send once its buffer is free. */
    Result (*post)(ContextSet *contexts, const Destination *destination, WorkRequest *work);

    /* Frees `registration`, which is not NULL. */
    void (*release)(WorkRequest *work);

    /* Makes progress, and reports up to DRIVER_POLL_MAX work requests: `context`, `length` and `error`. */
    unsigned (*poll)(ContextSet *contexts, CqEntry *entries);
    const char *(*describe)(int error);

    /* A descriptor that becomes readable when a poll is due, or a DriverSleep. */
    int (*prepare_sleep)(ContextSet *contexts);

    /* The rest is needed only where Abilities promises it. Regions belong to worker 0's context set. */
    Result (*register_region)(ContextSet *contexts, void *base, RemoteRegion *region, void **handle);
    void (*deregister_region)(void *handle);
    void (*forget_region)(void *region_handle); /* NULL if the driver sets none */

    /* At most the number of counted operations that have completed; exactly that when none is in flight. */
    uint64_t (*counted)(ContextSet *contexts);

    /* What the library claims. NULL if it has no atomic operations. */
    bool (*offers_atomic)(ContextSet *contexts, NetType type, NetOperator action);
} Driver;

extern const Driver ofi_driver, ucx_driver;

Result ofi_list_providers(NetProviders *found);
void ucx_version(char *text, size_t size);

/* Ends the job if the kernel has no random bytes. */
uint64_t net_random(void);
