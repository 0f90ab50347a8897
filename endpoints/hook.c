/* Hooks. Any thread adds one without a lock; one thread at a time runs an endpoint's. */
#include "endpoints/endpoint.h"

void hook_add(Hook *hook, EndpointSet set)
{
    Endpoint *endpoint = endpoint_first(set);
    atomic_fetch_add(&endpoint->hook_count, 1);
    Hook *top = atomic_load(&endpoint->new_hooks);
    do
        hook->next = top;
    while (!atomic_compare_exchange_weak(&endpoint->new_hooks, &top, hook));
    if (!(atomic_load(&arena_self.header->open) & endpoint_set(endpoint)))
        atomic_fetch_or(&arena_self.header->open, endpoint_set(endpoint));
    progress_wake(endpoint_set(endpoint));
}

/* The new hooks, oldest first. */
static Hook *take_new(Endpoint *endpoint)
{
    if (!atomic_load_explicit(&endpoint->new_hooks, memory_order_relaxed))
        return NULL;
    Hook *oldest = NULL;
    for (Hook *hook = atomic_exchange(&endpoint->new_hooks, NULL), *below; hook; hook = below) {
        below = hook->next;
        hook->next = oldest;
        oldest = hook;
    }
    return oldest;
}

PollOutcome hooks_run(Endpoint *endpoint)
{
    if (atomic_load_explicit(&endpoint->hooks_running, memory_order_relaxed) ||
        atomic_exchange(&endpoint->hooks_running, true))
        return POLL_BUSY;
    bool advanced = false;
    for (Hook **link = &endpoint->hooks; *link || (*link = take_new(endpoint));) {
        Hook *hook = *link, *next = hook->next;
        const HookState state = hook->advance(hook);
        advanced |= state != HOOK_IDLE;
        if (state == HOOK_FINISHED) {
            *link = next;
            atomic_fetch_sub(&endpoint->hook_count, 1);
        } else {
            link = &hook->next;
        }
    }
    atomic_store_explicit(&endpoint->hooks_running, false, memory_order_release);
    if (advanced) /* one hook's step may allow another's, and this thread may not come back */
        progress_wake(endpoint_set(endpoint));
    return advanced ? POLL_WORKED : POLL_IDLE;
}
