/* An operation: anything that starts now and ends later, perhaps in an error. Whoever starts it owns its
 * memory, and leaves that alone until it is done. */
#pragma once

#include "endpoints/base/buffer.h"
#include "endpoints/base/result.h"
#include "endpoints/progress/doorbell.h"

typedef struct Operation Operation;

typedef enum {
    ADVANCE_PARKED, /* it is not called again, and costs polls nothing, until one of its children has ended */
    ADVANCE_IDLE,   /* it waits for something that wakes its topic */
    ADVANCE_BUSY,   /* it waits for something that does not, and has to be called again soon */
    ADVANCE_MOVED,  /* it has done something, and there is more to do */
    ADVANCE_FINISHED /* it is not touched again, so it may have been freed */
} Advance;

/* An operation's next step. It runs in one thread at a time, with no lock held. It may start other
 * operations, but may not wait. */
typedef Advance Continuation(Operation *operation);

/* What a receive or a probe found. */
typedef struct {
    int source, tag;
    size_t size; /* for a receive, the bytes that it stored */
} Matched;

typedef enum {
    OPERATION_PENDING,
    OPERATION_DONE,
    OPERATION_PARKED,
    OPERATION_REPORTED, /* a child that has ended, on its way to its parent's endpoint */
    OPERATION_NOTIFIER  /* see operation_set_notifier */
} OperationState;

struct Operation {
    _Atomic uint8_t state;
    uint8_t result; /* a Result */
    Topic topic;    /* the endpoint that is woken when it ends; fixed while it is pending */
    int peer;
    Matched status;
    Buffer buffer;
    Continuation *continuation;
    Operation *next;           /* in the one queue that holds it */
    Operation *_Atomic parent; /* or its notifier */
};

/* The parent of operations that have none. It is NULL until operations_allow_notifiers. */
extern Operation *_Atomic operation_no_parent;

static ALWAYS_INLINE Operation *operation_parent(const Operation *operation)
{
    return atomic_load_explicit(&operation->parent, memory_order_relaxed);
}

static ALWAYS_INLINE void operation_start_as(Operation *operation, unsigned endpoint, Operation *parent)
{
    atomic_store_explicit(&operation->state, OPERATION_PENDING, memory_order_relaxed);
    operation->result = RESULT_OK;
    operation->topic = (Topic)endpoint;
    atomic_store_explicit(&operation->parent, parent, memory_order_relaxed);
}

static ALWAYS_INLINE void operation_start_on(Operation *operation, unsigned endpoint)
{
    operation_start_as(operation, endpoint, atomic_load_explicit(&operation_no_parent, memory_order_relaxed));
}

static ALWAYS_INLINE void operation_start(Operation *operation)
{
    operation_start_on(operation, endpoint_of_thread());
}

/* Starts a child of an operation that has started, and is or will be driven. After its end, a child becomes
 * done in the next poll of that endpoint, which also calls the parent's continuation. So a parent has to
 * outlast its children. With no parent, this is operation_start. */
static ALWAYS_INLINE void operation_start_for(Operation *child, Operation *parent)
{
    if (parent)
        operation_start_as(child, parent->topic, parent);
    else
        operation_start(child);
}

static ALWAYS_INLINE bool operation_done(const Operation *operation)
{
    return atomic_load_explicit(&operation->state, memory_order_acquire) == OPERATION_DONE;
}

/* For an operation that has ended before anyone else knew of it. Nobody is woken, and no parent is told. */
static ALWAYS_INLINE void operation_set_done(Operation *operation)
{
    atomic_store_explicit(&operation->state, OPERATION_DONE, memory_order_release); /* for operation_done */
}

void operation_report(Operation *child);

/* From any thread, with any locks held. The owner may free the operation at once. */
static ALWAYS_INLINE void operation_finish(Operation *operation, Result result)
{
    const Topic topic = operation->topic;
    operation->result = (uint8_t)result;
    if (UNLIKELY(operation_parent(operation)))
        operation_report(operation);
    else
        operation_set_done(operation);
    progress_wake(topic);
}

/* Lets the operations that start from now on take a notifier. That costs each an atomic exchange as it ends.
 */
void operations_allow_notifiers(void);

/* Makes a notifier. Its continuation is called once, by the thread that has made its operation done,
 * which may hold any locks. */
static inline void operation_start_notifier(Operation *notifier, Continuation *continuation)
{
    atomic_store_explicit(&notifier->state, OPERATION_NOTIFIER, memory_order_relaxed);
    notifier->continuation = continuation;
}

/* For an operation that is no child. Returns false if it is ending, or started before notifiers were allowed.
 */
bool operation_set_notifier(Operation *operation, Operation *notifier);

/* Has every poll of the operation's endpoint call the continuation, as if that were the calling thread's
 * endpoint, until it returns ADVANCE_FINISHED. The helper thread polls too, so the continuation calls the
 * user only if thread_may_call_user. */
void operation_drive(Operation *operation, Continuation *continuation);

/* What a continuation returns in place of a call of the user that its thread may not make. The program's next
 * poll of the endpoint takes the step. `operations_on_left`, if it is set, tells a program that would not
 * poll otherwise. */
COLD Advance operation_leave_to_program(const Operation *operation);
extern void (*_Atomic operations_on_left)(void);

/* Whether some endpoint has such a step. */
bool operations_are_left(void);

/* For code that holds locks: has this thread call the operation's continuation once, as soon as it holds
 * none. Polls see to that, and any other caller calls operations_resume. The continuation does not call the
 * user. */
void operation_defer(Operation *operation);

extern THREAD_LOCAL Operation *operations_deferred;
void operations_resume_slowly(void);

static ALWAYS_INLINE void operations_resume(void)
{
    if (UNLIKELY(operations_deferred))
        operations_resume_slowly();
}

/* For polls: an endpoint's driven operations. */
typedef struct {
    OWN_LINE_PAIR Operation *_Atomic added; /* a stack of new ones, and of children that have ended */
    _Atomic bool running;
    _Atomic bool any;  /* in `first` */
    _Atomic bool left; /* one of them, to the program */
    Operation *first;  /* those that are not parked; whoever set `running` owns them */
} DrivenOperations;

extern DrivenOperations driven_operations[ENDPOINTS_MAX];

static ALWAYS_INLINE bool operations_can_advance(unsigned endpoint)
{
    const DrivenOperations *driven = &driven_operations[endpoint];
    return atomic_load_explicit(&driven->added, memory_order_relaxed) ||
           atomic_load_explicit(&driven->any, memory_order_relaxed);
}

/* Whether some thread is in their continuations. */
static inline bool operations_are_running(unsigned endpoint)
{
    return atomic_load_explicit(&driven_operations[endpoint].running, memory_order_relaxed);
}

/* Returns the most that any of them did, ADVANCE_MOVED for one that finished or parked. */
Advance operations_advance(unsigned endpoint);
