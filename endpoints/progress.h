/* Waiting, polling and waking. No function here may be called with a lock held, except those that wake. */
#pragma once

#include "endpoints/peer.h"

/* Something that a thread can wait for. */
typedef struct {
    _Atomic bool done;
    uint8_t result;        /* a Result */
    EndpointSet endpoints; /* polling these brings it about; fixed while it is pending */
} Completion;

static inline void completion_init(Completion *completion, EndpointSet endpoints)
{
    atomic_store_explicit(&completion->done, false, memory_order_relaxed);
    completion->result = RESULT_OK;
    completion->endpoints = endpoints;
}

static ALWAYS_INLINE bool completion_done(const Completion *completion)
{
    return atomic_load_explicit(&completion->done, memory_order_acquire); /* pairs with completion_signal */
}

/* From any thread. The waiter may free the completion at once. */
void completion_signal(Completion *completion, Result result);
void completion_wait(const Completion *completion);

/* A wait for any condition:
 *
 *     Waiter waiter = waiter_start(endpoints);
 *     while (!condition)
 *         waiter_step(&waiter);
 *     waiter_finish(&waiter);
 *
 * Steps poll, then yield, then sleep. Whoever makes the condition true must then call progress_wake, or
 * progress_wake_peer from another process, for one of `endpoints`. A packet's arrival wakes a sleeper, but
 * another thread may be the one to handle it, so a handler that ends a wait calls progress_wake too. */
typedef struct {
    EndpointSet endpoints; /* not empty; may be changed between steps */
    uint32_t idle_polls;
    uint32_t ticket; /* the futex's value when this thread said that it would sleep */
    bool armed, watching;
    uint64_t waiting_since, sleep_at;
    EndpointSet armed_endpoints;
} Waiter;

static inline Waiter waiter_start(EndpointSet endpoints)
{
    return (Waiter){.endpoints = endpoints};
}

void waiter_step(Waiter *waiter);
void waiter_resign(Waiter *waiter);

static inline void waiter_finish(Waiter *waiter)
{
    if (UNLIKELY(waiter->watching))
        waiter_resign(waiter);
}

/* A load and a branch unless a thread sleeps there. */
void progress_wake(EndpointSet endpoints);

/* The same for a local peer's endpoint `key`, modulo its number of endpoints. */
void progress_wake_peer(Peer *peer, uint32_t key);

/* One poll, for calls that test. Now and then it also serves endpoints that nobody polls. Returns whether
 * anything happened. */
bool progress_poll(EndpointSet endpoints);

/* The endpoints on which a network may be holding this thread's sends for company. */
extern THREAD_LOCAL EndpointSet progress_batched;
void progress_flush_batched(void);

/* Lets those go. Polls do this too; it is for a wait or a test that finds nothing to poll for. */
static ALWAYS_INLINE void progress_flush(void)
{
    if (UNLIKELY(progress_batched))
        progress_flush_batched();
}

/* For the helper thread: polls those of `endpoints` that no other thread has polled since this thread's
 * last call, without running hooks. Sets `*attended` to the others. */
bool progress_serve(EndpointSet endpoints, EndpointSet *attended);

/* If set, a thread calls this before each sleep with the time that its wait began, and sleeps no more than
 * the nanoseconds returned. */
extern uint64_t (*progress_on_sleep)(uint64_t waiting_since);

/* Work that advances whenever its endpoint is polled, such as a nonblocking collective. `advance` runs in
 * one thread at a time with no lock held. It may start transfers, add hooks and call the user, but may not
 * wait. After HOOK_FINISHED the hook is not touched again, so `advance` may have freed it. */
typedef enum { HOOK_IDLE, HOOK_ADVANCED, HOOK_FINISHED } HookState;

typedef struct Hook {
    HookState (*advance)(struct Hook *hook);
    struct Hook *next;
} Hook;

/* Attaches to the lowest endpoint of the set. */
void hook_add(Hook *hook, EndpointSet endpoint);
