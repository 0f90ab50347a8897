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

enum { ADDRESS_MAX = 3072, REMOTE_KEY_MAX = NET_KEY_BYTES - 24, DRIVER_POLL_MAX = 16, TAG_BITS = 48 };

typedef struct ContextSet ContextSet;

typedef struct {
    size_t size;
    unsigned char bytes[];
} Address;

/* Release it with free(). Waits for memory. */
Address *address_create(const void *bytes, size_t size);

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
    bool injected;   /* a frame that is free once posted, and has no completion */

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
    bool loopback_only;
    unsigned workers; /* the most that the process will open */
    unsigned choice;  /* how many of the best providers to pass over, since they would not open */
} DriverOptions;

typedef struct {
    NetProvider provider;
    size_t transfer_max;
    size_t inject_max;     /* the largest frame or put that the library copies as it is posted */
    size_t receives_max;   /* that a context set takes at a time, of frames and bulk data together; 0 for any
                              number */
    unsigned workers_max;  /* this rank's share of the host's contexts; 0 if they are plentiful */
    bool fast;             /* hardware: a message takes about a microsecond, and a poll no system call */
    bool multi_receive;    /* a posted buffer takes frames until it has less than FRAME_MAX left */
    bool reads, one_sided; /* the second also takes writes that complete at their target */
    bool offloads;         /* the card serves puts and gets without the target's processor */
    bool offloads_atomics; /* and atomic operations */
    bool registers;        /* the user's memory takes `register_work` first, and so no bulk data */
    bool caches_pages;     /* and that is cheap also for small buffers at ever new addresses */
    bool counters;
    bool crossings;        /* connections that two sides make at once may lose what is sent first */
    bool posts_block;      /* a post, or a close, may wait until its target's context set is polled */
    bool lacks_descriptor; /* an idle context set has no descriptor, so it is polled by the clock */
} Abilities;

/* Bits of a completion's `kind`, for a buffer of frames. */
enum { COMPLETION_STILL_POSTED = 1, COMPLETION_WITHOUT_FRAME = 2 };

typedef enum {
    DRIVER_READY = -3, /* poll it again at once */
    DRIVER_BUSY = -2,  /* poll it again soon */
    DRIVER_NO_DESCRIPTOR = -1
} DriverSleep;

typedef struct Driver {
    /* RESULT_UNSUPPORTED if there is no such choice; result_cause() then says why there is no first. */
    Result (*start)(const DriverOptions *options);
    void (*stop)(void);

    /* Given the first context set that has opened. */
    Abilities (*assess)(ContextSet *contexts);

    /* Several threads may open context sets at once. */
    Result (*open)(unsigned index, ContextSet **contexts, Address **address);
    void (*close)(ContextSet *contexts);

    /* Does not wait for the peer. */
    Result (*connect)(ContextSet *contexts, const Address *address, Destination *destination);

    /* Nothing is in flight to it, and its process has ended. May be NULL. */
    void (*disconnect)(ContextSet *contexts, const Destination *destination);

    /* RESULT_OK, RESULT_RETRY or RESULT_FAILED. A receive has no destination. A put completes once its data
     * is in the target's memory, and a send once its buffer is free. */
    Result (*post)(ContextSet *contexts, const Destination *destination, WorkRequest *work);

    /* Sets `registration` for `capacity` bytes, or fails if the library has no more to give. Frames to send
     * and atomic operations need no such call. NULL unless Abilities asks for it. */
    Result (*register_work)(ContextSet *contexts, WorkRequest *work);

    /* Frees `registration`, which is not NULL. */
    void (*release)(WorkRequest *work);

    /* Makes progress, and reports up to DRIVER_POLL_MAX work requests. A frame is at `buffer`. The `context`
     * is NULL for the failure of an injected frame. */
    unsigned (*poll)(ContextSet *contexts, CqEntry *entries);

    /* An `error` of the latest poll. */
    const char *(*describe)(ContextSet *contexts, int error);

    /* A descriptor that becomes readable when a poll is due, or a DriverSleep. */
    int (*prepare_sleep)(ContextSet *contexts);

    /* The rest is needed only where Abilities promises it. Peers reach a region through its context set. */
    Result (*register_region)(ContextSet *contexts, void *base, bool writable, RemoteRegion *region,
                              void **handle);
    void (*deregister_region)(void *handle);
    void (*forget_region)(void *region_handle); /* NULL if the driver sets none */

    /* At most the number of counted operations that have completed; exactly that when none is in flight.
     * Fails if one has failed that no poll reports. */
    Result (*counted)(ContextSet *contexts, uint64_t *count);

    /* What the library claims. NULL if it has no atomic operations. */
    bool (*offers_atomic)(ContextSet *contexts, NetType type, NetOperator action);
} Driver;

extern const Driver ofi_driver, ucx_driver;

Result ofi_list_providers(NetProviders *found);
void ucx_version(char *text, size_t size);

/* Ends the job if the kernel has no random bytes. */
uint64_t net_random(void);
