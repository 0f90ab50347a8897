/* Runs continuations. Any thread adds an operation to an endpoint without a lock; one at a time runs them. */
#include "endpoints/progress/operation.h"

DrivenOperations driven_operations[ENDPOINTS_MAX];
THREAD_LOCAL Operation *operations_deferred;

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

NOINLINE void operations_resume_slowly(void)
{
    while (operations_deferred) {
        Operation *operation = oldest_first(operations_deferred);
        operations_deferred = NULL;
        for (Operation *next; operation; operation = next) {
            next = operation->next;
            operation->continuation(operation);
        }
    }
}

void operation_drive(Operation *operation, Continuation *continuation)
{
    const Topic endpoint = operation->topic;
    DrivenOperations *driven = &driven_operations[endpoint];
    operation->continuation = continuation;
    atomic_fetch_add(&driven->count, 1);
    Operation *top = atomic_load(&driven->added);
    do
        operation->next = top;
    while (!atomic_compare_exchange_weak(&driven->added, &top, operation));
    progress_wake(endpoint);
}

static Operation *take_added(DrivenOperations *driven)
{
    if (!atomic_load_explicit(&driven->added, memory_order_relaxed))
        return NULL;
    return oldest_first(atomic_exchange(&driven->added, NULL));
}

Advance operations_advance(unsigned endpoint)
{
    DrivenOperations *driven = &driven_operations[endpoint];
    if (atomic_load_explicit(&driven->running, memory_order_relaxed) ||
        atomic_exchange(&driven->running, true))
        return ADVANCE_BUSY;
    const unsigned own = thread_endpoint;
    thread_endpoint = endpoint;
    Advance most = ADVANCE_IDLE;
    for (Operation **link = &driven->first; *link || (*link = take_added(driven));) {
        Operation *operation = *link, *next = operation->next;
        const Advance advance = operation->continuation(operation);
        most = advance > most ? advance : most;
        if (advance == ADVANCE_FINISHED) {
            *link = next;
            atomic_fetch_sub(&driven->count, 1);
        } else {
            link = &operation->next;
        }
    }
    thread_endpoint = own;
    atomic_store_explicit(&driven->running, false, memory_order_release);
    if (most != ADVANCE_IDLE) /* one step may allow another, and this thread may not come back */
        progress_wake((Topic)endpoint);
    return most == ADVANCE_FINISHED ? ADVANCE_MOVED : most;
}
