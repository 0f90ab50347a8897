/* Runs continuations. Any thread adds an operation to an endpoint without a lock; one at a time runs them. */
#include "endpoints/progress/operation.h"

#include "endpoints/progress/underway.h"

DrivenOperations driven_operations[ENDPOINTS_MAX];
THREAD_LOCAL Operation *operations_deferred;
void (*_Atomic operations_on_left)(void);
Operation *_Atomic operation_no_parent;

/* Stands in for a parent. The end of an operation and a notifier race to replace it, and one of them wins. */
static Operation vacancy;

/* Turns a stack into a queue. */
static Operation *oldest_first(Operation *top)
{
    Operation *oldest = NULL;
    for (Operation *below; top; top = below) {
        below = top->next;
        top->next = oldest;
        oldest = top;
    }
    return oldest;
}

void operation_defer(Operation *operation)
{
    operation->next = operations_deferred;
    operations_deferred = operation;
}

static void note_copying(unsigned endpoint, bool copying)
{
    if (endpoint != ENDPOINT_NONE)
        atomic_store_explicit(&underway[endpoint].copying, copying, memory_order_relaxed);
}

NOINLINE void operations_resume_slowly(void)
{
    const unsigned own = thread_is_helper ? ENDPOINT_NONE : thread_endpoint;
    note_copying(own, true);
    while (operations_deferred) {
        Operation *operation = oldest_first(operations_deferred);
        operations_deferred = NULL;
        for (Operation *next; operation; operation = next) {
            next = operation->next;
            operation->continuation(operation);
        }
    }
    note_copying(own, false);
    underway_steps++;
}

static void add(Operation *operation)
{
    DrivenOperations *driven = &driven_operations[operation->topic];
    Operation *top = atomic_load(&driven->added);
    do
        operation->next = top;
    while (!atomic_compare_exchange_weak(&driven->added, &top, operation));
}

void operation_drive(Operation *operation, Continuation *continuation)
{
    const Topic endpoint = operation->topic;
    operation->continuation = continuation;
    add(operation);
    progress_wake(endpoint);
    helper_remind();
}

Advance operation_leave_to_program(const Operation *operation)
{
    driven_operations[operation->topic].left = true;
    void (*tell)(void) = operations_on_left;
    if (tell)
        tell();
    return ADVANCE_IDLE;
}

bool operations_are_left(void)
{
    for (unsigned endpoint = 0; !endpoints_config.threaded && endpoint < endpoint_count; endpoint++)
        if (driven_operations[endpoint].left)
            return true;
    return false;
}

static OperationState state_of(const Operation *operation)
{
    return atomic_load_explicit(&operation->state, memory_order_relaxed);
}

static void set_state(Operation *operation, OperationState state)
{
    atomic_store_explicit(&operation->state, state, memory_order_relaxed);
}

void operations_allow_notifiers(void)
{
    if (!operation_no_parent)
        operation_no_parent = &vacancy;
}

bool operation_set_notifier(Operation *operation, Operation *notifier)
{
    Operation *expected = &vacancy;
    return operation_parent(operation) == expected &&
           atomic_compare_exchange_strong(&operation->parent, &expected, notifier);
}

NOINLINE void operation_report(Operation *child)
{
    Operation *parent =
        atomic_load_explicit(&child->parent, memory_order_acquire); /* for operation_set_notifier */
    if (parent == &vacancy && atomic_compare_exchange_strong(&child->parent, &parent, NULL)) {
        operation_set_done(child);
    } else if (state_of(parent) == OPERATION_NOTIFIER) {
        operation_set_done(child);
        parent->continuation(parent);
    } else {
        set_state(child, OPERATION_REPORTED);
        add(child);
    }
}

/* Returns the parent if it was parked. Only the thread that runs continuations makes a child done, so a
 * parent can neither miss that as it parks, nor have ended by now. */
static Operation *accept_report(Operation *child)
{
    Operation *parent =
        state_of(operation_parent(child)) == OPERATION_PARKED ? operation_parent(child) : NULL;
    if (parent) {
        set_state(parent, OPERATION_PENDING);
        counter_add(&underway[parent->topic].parked, UINT64_MAX);
    }
    operation_set_done(child);
    return parent;
}

/* Appends the new operations and the woken parents. Returns whether there was any news. */
static bool take_added(DrivenOperations *driven, Operation **link)
{
    if (!atomic_load_explicit(&driven->added, memory_order_relaxed))
        return false;
    for (Operation *at = oldest_first(atomic_exchange(&driven->added, NULL)), *next; at; at = next) {
        next = at->next;
        *link = state_of(at) == OPERATION_REPORTED ? accept_report(at) : at;
        if (*link)
            link = &(*link)->next;
    }
    *link = NULL;
    return true;
}

Advance operations_advance(unsigned endpoint)
{
    DrivenOperations *driven = &driven_operations[endpoint];
    if (operations_are_running(endpoint) || atomic_exchange(&driven->running, true))
        return ADVANCE_BUSY;
    const unsigned own = thread_endpoint;
    thread_endpoint = endpoint;
    atomic_store_explicit(&driven->left, false, memory_order_relaxed);
    Advance most = ADVANCE_IDLE;
    for (Operation **link = &driven->first;;) {
        if (!*link && take_added(driven, link))
            most = ADVANCE_MOVED;
        if (!*link)
            break;
        Operation *operation = *link, *next = operation->next;
        const Advance advance = operation->continuation(operation);
        if (advance == ADVANCE_PARKED) {
            set_state(operation, OPERATION_PARKED);
            counter_add(&underway[endpoint].parked, 1);
        }
        if (advance == ADVANCE_PARKED || advance == ADVANCE_FINISHED) {
            most = ADVANCE_MOVED;
            *link = next;
        } else {
            most = advance > most ? advance : most;
            link = &operation->next;
        }
    }
    thread_endpoint = own;
    atomic_store_explicit(&driven->any, driven->first, memory_order_relaxed);
    atomic_store_explicit(&driven->running, false, memory_order_release);
    if (most != ADVANCE_IDLE) /* one step may allow another, and this thread may not come back */
        progress_wake((Topic)endpoint);
    return most;
}
