/* Waiting. Nothing here may be called with a lock held. */
#pragma once

#include "endpoints/progress/poll.h"

/* A wait for any condition:
 *
 *     Waiter waiter = waiter_start(topic);
 *     while (!condition)
 *         waiter_step(&waiter);
 *     waiter_finish(&waiter);
 *
 * Steps poll, then yield, then sleep. Whoever makes the condition true must then call progress_wake, or
 * peer_wake from another process, for the topic or for the waiting thread's endpoint. */
typedef struct {
    Topic topic; /* may be changed between steps */
    Topic armed_topic;
    bool reentrant; /* the program's completion callbacks may run in its steps, and call MPI */
    bool idled;
    bool armed, fenced;
    bool candidate, fallback; /* for the part of fallback waiter: see wait.c */
    bool laggards;            /* peers may have yet to read its packets */
    uint32_t idle_polls;
    uint32_t futex; /* its value when this thread said that it would sleep */
    uint64_t waiting_since, idle_since, sleep_at, sleep_limit, ask_at;
} Waiter;

static ALWAYS_INLINE Waiter waiter_start(Topic topic)
{
    return (Waiter){.topic = topic};
}

static ALWAYS_INLINE Waiter waiter_start_reentrant(Topic topic)
{
    return (Waiter){.topic = topic, .reentrant = true};
}

/* Set while the program uses completion callbacks. It runs those that are ready, if it may, and returns
 * whether it has. It finishes `waiter`, unless that is NULL, before the first. */
typedef bool CallbackHook(Waiter *waiter);
extern CallbackHook *_Atomic progress_callback_hook;

/* For a wait whose poll was idle, and with NULL for a test that has failed. */
static ALWAYS_INLINE bool progress_run_callbacks(Waiter *waiter)
{
    CallbackHook *hook = atomic_load_explicit(&progress_callback_hook, memory_order_relaxed);
    return UNLIKELY(hook) && hook(waiter);
}

void waiter_step(Waiter *waiter);
void waiter_leave(Waiter *waiter);

/* Has the next step sleep for no longer than that. */
static inline void waiter_limit_sleep(Waiter *waiter, uint64_t nanoseconds)
{
    waiter->sleep_limit = size_min(waiter->sleep_limit, nanoseconds);
}

static ALWAYS_INLINE void waiter_finish(Waiter *waiter)
{
    if (waiter->idled)
        waiter_leave(waiter);
}

void operation_wait(const Operation *operation);

/* Whether a waiting thread sleeps, or is about to. */
bool progress_has_sleepers(void);

/* The threads that have slept in a wait, and are still in it. */
unsigned progress_count_sleepers(void);

/* If set, a thread calls this before each sleep with the time that its wait began, and sleeps no more than
 * the nanoseconds returned. */
extern uint64_t (*progress_on_sleep)(uint64_t waiting_since);
