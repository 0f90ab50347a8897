/* Polling. Nothing here may be called with a lock held, unless a comment says so. */
#pragma once

#include "endpoints/progress/operation.h"
#include "endpoints/progress/tidy.h"

/* Bits. */
typedef enum {
    POLL_IDLE = 0,
    POLL_BUSY = 1, /* another thread was there, or something has to be tried again: do not sleep */
    POLL_WORKED = 2
} PollOutcome;

/* What a transport gives to polls and waits. All but `poll` may be NULL. */
typedef struct {
    /* Handles what has arrived for an endpoint, unless another thread is there. Returns PollOutcome bits. */
    unsigned (*poll)(unsigned endpoint);
    /* A little work for a thread that spins. */
    void (*spin)(void);
    /* Asks the helper threads of the peers that have not read what the endpoint's channels gave them. With
     * `waiting` this process waits for them. Returns whether there is such a peer. */
    bool (*ask_for_help)(unsigned endpoint, bool waiting);
    /* Set for a network: a poll may be a system call, and arrivals ring no doorbell. A thread that is about
     * to sleep calls this, and the helper thread then polls for it. */
    void (*before_sleep)(void);
    bool fast; /* a network whose polls are cheap, and whose messages take about a microsecond */
} PollSource;

enum { POLL_SOURCES_MAX = 2 };
extern const PollSource *_Atomic poll_sources[POLL_SOURCES_MAX];

/* Shared memory is the first, and a network the second. */
static ALWAYS_INLINE const PollSource *poll_network(void)
{
    return atomic_load_explicit(&poll_sources[1], memory_order_acquire);
}

/* One poll of the thread's endpoint, and of `topic` if that is another. Now and then it also serves endpoints
 * that nobody polls. Returns whether anything happened. */
bool progress_poll_once(Topic topic);

/* The same for a call that tests, which a program may loop on: it yields a shared core. */
bool progress_poll(Topic topic);

enum { CALLS_BETWEEN_CLOCKS = 64 };
extern THREAD_LOCAL int progress_calls_left; /* until the next look at the clock; every poll sets it back */
void progress_poll_overdue(bool yielding);

/* For a call that has no need to poll, but that a program may loop on until another process has acted, such
 * as a flush of mapped memory. A thread that makes only such calls polls every 20 us or so, and yields a
 * shared core. That may run the user's callbacks, so it comes last, or with the call's objects pinned. */
static ALWAYS_INLINE void progress_poll_in_passing(void)
{
    if (UNLIKELY(--progress_calls_left < 0))
        progress_poll_overdue(true);
}

/* The same for a call that gets work done each time, such as a collective. It never yields: threads that work
 * together on shared cores are fastest while they all run. */
static ALWAYS_INLINE void progress_poll_while_working(void)
{
    if (UNLIKELY(--progress_calls_left < 0))
        progress_poll_overdue(false);
}

/* Polls an endpoint's transports, and not its driven operations. Returns PollOutcome bits. */
unsigned progress_drain(unsigned endpoint);

/* The same for the thread's endpoint, and now and then for those that nobody polls: a thread that only sends
 * has to hear of flow control, wherever that arrives. */
void progress_drain_for_sender(void);

/* Says that what the threads of `endpoint` wait for arrives at `feeder`, which they then poll too for a
 * while. Locks may be held. */
void progress_note_feeder(unsigned endpoint, unsigned feeder);

/* Whether a network may be holding this thread's sends in order to coalesce them. */
extern THREAD_LOCAL bool progress_batched;
void progress_flush_batched(void);

/* Lets those go. Polls do this too; it is for a wait or a test that finds nothing to poll for. */
static ALWAYS_INLINE void progress_flush(void)
{
    if (UNLIKELY(progress_batched))
        progress_flush_batched();
}

/* Whether a thread has polled the endpoint as its own since `*seen` was last given to this function. */
bool endpoint_was_polled(unsigned endpoint, uint32_t *seen);

typedef struct {
    uint32_t polls;
    uint64_t attended_until;
} Observation;

/* The same, for those who look at any pace: it stays true for a sweep's period after a poll was seen. */
bool endpoint_is_attended(unsigned endpoint, Observation *last, uint64_t now);

/* Whether a thread is in a wait there, or in a long step of an operation. */
bool endpoint_is_occupied(unsigned endpoint);

/* Has the endpoint count as unattended until its next poll. */
void poll_note_leaving(unsigned endpoint);

/* PollSource.ask_for_help, for all channels that have carried the endpoint's requests to send. */
bool progress_ask_for_help(unsigned endpoint, bool waiting);

/* Has the next thread that attends the endpoint call that, as one that waits. It needs no locks on. */
void poll_request_asking(unsigned endpoint);

/* The rest is for wait.c and the helper thread. `idle_polls` is how many have found nothing in a row. */
unsigned poll_own(unsigned endpoint, Topic topic, unsigned idle_polls, bool waiting);
unsigned poll_as_guest(unsigned endpoint);
void poll_note_waiting(unsigned endpoint, bool waiting);
