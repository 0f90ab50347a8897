/* How work reaches the helper thread while it sleeps. Any thread may call these, with locks held. */
#pragma once

#include "locks/compiler.h"

typedef enum {
    HELPER_SLEEP_SHORT, /* at most a millisecond */
    HELPER_SLEEP_LONG,  /* a few milliseconds, because threads are polling */
    HELPER_SLEEP_DEEP   /* longer, perhaps for ever */
} HelperSleep;

/* The helper thread's timer, in nanoseconds. */
enum {
    HELPER_TICK_LEAST = 100000,
    HELPER_TICK_SHORT = 1000000,
    HELPER_TICK_LONG = 4000000,
    HELPER_TICK_SHARE = 8
};

/* A tick is a share of the time since there was last something to do. */
static inline uint64_t helper_tick(uint64_t idle_for, uint64_t most)
{
    return size_min(size_max(HELPER_TICK_LEAST, idle_for / HELPER_TICK_SHARE), most);
}

typedef struct {
    /* Raised before the last look for work that precedes a sleep. Whoever adds work later finds it raised. */
    OWN_LINE _Atomic HelperSleep sleep;
    _Atomic bool awaiting;  /* it knows that something is awaited (underway.h) */
    _Atomic int descriptor; /* an eventfd, or -1 before the helper thread has first started */
} HelperSignal;

extern HelperSignal helper_signal;
extern THREAD_LOCAL bool thread_is_helper;
extern THREAD_LOCAL bool helper_kicked_itself;

/* Says that there is work which no descriptor will announce. A load, unless the helper is in a long sleep. */
void helper_nudge(void);

/* The same for work that can wait a few milliseconds, since the calling thread will probably do it. */
void helper_remind(void);

/* Cuts any sleep short. */
void helper_kick(void);
