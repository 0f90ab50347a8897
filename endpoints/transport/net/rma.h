/* One-sided operations that the network carries out itself.
 *
 * Any thread may call anything here, holding no lock above LOCK_OUTER, unless a comment says otherwise.
 * Operations are in no order, among themselves or against packets: net_rma_flush orders them. The target
 * serves them on its worker 0, through its helper thread if need be. A failure in flight ends the job. */
#pragma once

#include "endpoints/progress/wait.h"
#include "endpoints/transport/net/net.h"

enum { NET_KEY_BYTES = 256 };

/* What lets another process reach a region: plain bytes for a message. It holds a secret. */
typedef struct {
    uint64_t words[NET_KEY_BYTES / sizeof(uint64_t)];
} NetKey;

typedef struct NetRegion NetRegion; /* memory of this process */
typedef struct NetTarget NetTarget; /* a region of another, which any thread may use */

/* RESULT_UNSUPPORTED if no network is running, if it lacks one-sided operations, if it refuses the memory or
 * if `size` is 0. After any failure `*key` is one that net_target_open answers with RESULT_UNSUPPORTED, as is
 * a zeroed key. */
Result net_region_open(void *base, size_t size, NetRegion **region, NetKey *key);

/* Every origin has flushed. NULL is allowed. */
void net_region_close(NetRegion *region);

/* Needs no communication. Even a process of this node is then reached through the network. */
Result net_target_open(Peer *peer, const NetKey *key, NetTarget **target);

/* All operations on it have been flushed. NULL is allowed. */
void net_target_close(NetTarget *target);

/* Whether a transfer is faster here than in batched packets. STRAND_NET_RMA_BYTES overrides it. */
bool net_rma_pays(size_t size, bool putting);

/* Contiguous data of any size, which must stay in place until it is complete at both ends. Then `operation`
 * is finished. Without one it may be only counted, which is cheaper, and net_rma_flush is the way to wait for
 * it. They never wait, and fail, having started nothing, with RESULT_NO_MEMORY, RESULT_UNSUPPORTED if the
 * data cannot be registered, or RESULT_FAILED outside the region. */
Result net_put(NetTarget *target, size_t offset, const void *data, size_t size, Operation *operation);
Result net_get(NetTarget *target, size_t offset, void *data, size_t size, Operation *operation);

typedef enum { NET_INT32, NET_UINT32, NET_INT64, NET_UINT64, NET_FLOAT, NET_DOUBLE, NET_TYPES } NetType;

typedef enum {
    NET_SUM,
    NET_PRODUCT,
    NET_MIN,
    NET_MAX,
    NET_BIT_AND,
    NET_BIT_OR,
    NET_BIT_XOR,
    NET_REPLACE,
    NET_READ,
    NET_COMPARE_SWAP,
    NET_OPERATORS
} NetOperator;

/* Whether the network really does this. The first call tries an atomic operation on this process's own
 * memory, since providers advertise what they lack; it may wait, so hold no lock. */
bool net_atomic_works(NetType type, NetOperator action);

/* Whether the card does them, without the target's processor. */
bool net_offloads_atomics(void);

/* One element, aligned to its size. It is atomic against other calls of this function only. */
typedef struct {
    NetType type;
    NetOperator action;
    const void *operand; /* copied at once; ignored by NET_READ */
    const void *compare; /* copied at once; for NET_COMPARE_SWAP */
    void *result;        /* receives the old value; may be NULL */
} NetAtomic;

/* As net_put, and RESULT_UNSUPPORTED unless net_atomic_works has said yes. */
Result net_atomic(NetTarget *target, size_t offset, const NetAtomic *atomic, Operation *operation);

/* Waits until every operation that any thread started on the target before the call is complete at both
 * ends and has had its Operation finished. Later ones neither satisfy nor starve it. Hold no lock. It writes
 * nothing for a worker on which the target has nothing outstanding. */
void net_rma_flush(NetTarget *target);

/* Whether a flush would have nothing to wait for. Locks may be held. */
bool net_rma_is_idle(const NetTarget *target);

/* If this thread's worker has started many operations on the target since it last had none in flight, waits
 * for them. That bounds the memory that they take here and in the driver. Hold no lock. */
void net_rma_make_room(NetTarget *target);

/* How many operations this process has started, so that tests can tell which path ran. */
typedef struct {
    uint64_t counted;     /* completed by a counter */
    uint64_t reported;    /* completed through a completion queue */
    uint64_t atomics;     /* of those two kinds, the atomic ones */
    uint64_t keep_alives; /* frames that were sent with them to keep a target polling */
} NetRmaCounts;

NetRmaCounts net_rma_counts(void);
