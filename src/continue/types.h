/* The parts of completion callbacks, which the MPI Forum's proposal calls continuations.
 *
 * set         The state of a continuation request. It outlives the request while callbacks are pending.
 * callback    One continuation. It is waiting for its operations, then ready, then running, and is pending
 *             throughout.
 * trigger     What a callback keeps for one of its operations.
 * queue       The callbacks of one set at one endpoint. So threads that share a set write no shared line.
 * dispatcher  An endpoint's lock for all its queues, and its lists of those that have ready callbacks.
 *
 * A dispatcher's lock comes before a set's. Neither is held while the program's code runs. */
#pragma once

#include "endpoints/base/list.h"
#include "src/p2p/completion.h"

#include <mpi-ext.h>

typedef struct Callback Callback;
typedef struct CallbackSet CallbackSet;

typedef struct Trigger {
    Operation notifier;
    Callback *callback;
    struct Trigger *next;
    Request *request;    /* NULL if a set is awaited */
    MPI_Request *handle; /* to be nulled before the callback runs; may be NULL */
    MPI_Status *status;
    int error; /* of an awaited set */
} Trigger;

/* Where a set's callbacks may run. A test counts as a wait. */
typedef enum {
    RUN_IN_ANY_WAIT,           /* of the program's threads */
    RUN_ANYWHERE,              /* on runners too */
    RUN_IN_OWN_WAIT,           /* for the set itself */
    UNLISTED = RUN_IN_OWN_WAIT /* dispatchers have a list for each of the others */
} RunPolicy;

typedef struct {
    CallbackSet *set;
    unsigned endpoint;

    /* The dispatcher's lock guards the rest. Any thread may read the counts. */
    _Atomic uint64_t attached, finished;
    _Atomic size_t ready_count;
    Callback *first_ready, *last_ready;
    List waiting;
    ListLink link;    /* in the dispatcher's list for `listed` */
    RunPolicy listed; /* UNLISTED unless it has ready callbacks */
    bool awaiting;    /* it has called underway_await */
    bool counted;     /* its pending callbacks are in the set's `outstanding` */
} CallbackQueue;

struct Callback {
    Trigger trigger; /* further ones are those of callbacks that have no other use */
    Trigger *triggers;
    MPIX_Continue_cb_function *function;
    void *data;
    CallbackQueue *queue;
    int holds; /* its triggers that have yet to fire, and calls that are using its requests; under the lock */
    ListLink link;  /* while it is waiting */
    Callback *next; /* while it is ready, or spare */
};

struct CallbackSet {
    size_t max_poll;
    RunPolicy widest; /* what the thread level and the info allow */
    EndpointTable queues;
    _Atomic unsigned queue_count;
    _Atomic bool active, poll_only, freed;
    _Atomic int descriptor; /* an eventfd, or -1 */
    ListLink open_link;     /* while it has one; guarded by the lock of descriptor.c */

    /* The lock guards the rest. What is atomic may be read without it. */
    OWN_LINE Lock lock;
    _Atomic bool readable; /* the descriptor */
    _Atomic bool in_test;  /* a test or a wait is running, and will bring the descriptor up to date */
    /* A set has a count of its own only once something has to happen as its last callback ends. */
    bool counted;
    uint64_t outstanding;
    Trigger *observer; /* of a continuation that is attached to this set */
    _Atomic int error; /* the first that a callback has returned since the request last completed */
    void **failed;     /* the data of those callbacks */
    size_t failed_count, failed_room;
    ListLink link; /* once it is freed */
};

#define PEEK(variable) atomic_load_explicit(&(variable), memory_order_relaxed)
#define POKE(variable, value) atomic_store_explicit(&(variable), value, memory_order_relaxed)

/* The first queue at `*endpoint` or a later one, or NULL. It moves `*endpoint` past that. */
static inline CallbackQueue *set_next_queue(const CallbackSet *set, unsigned *endpoint)
{
    CallbackQueue *queue = NULL;
    while (!queue && *endpoint < endpoint_count)
        queue = endpoint_table_get(&set->queues, (*endpoint)++);
    return queue;
}
