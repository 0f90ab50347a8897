/* Doorbells: how a thread that has stored something wakes those who sleep until it is there.
 *
 * What a thread can wait for is a topic: an endpoint, or a condition that is named by a key. Each has a
 * doorbell, which the processes of a node can ring. A waker stores and then loads the doorbell with no fence
 * between, so it may miss a sleeper that is arming it just then. A heavy fence closes that window, but
 * interrupts every running thread of the host's jobs, so a process issues one seldom, for all its armed
 * doorbells together. Until then sleepers use a timer. tests/models/sleep.pml checks this. */
#pragma once

#include "endpoints/progress/endpoint.h"
#include "locks/park.h"

/* Endpoints are the topics below ENDPOINTS_MAX. */
typedef uint16_t Topic;

enum {
    CONDITION_TOPICS = 255,
    TOPIC_NEW_ENDPOINT = ENDPOINTS_MAX,
    TOPIC_FIRST_CONDITION,
    TOPICS = TOPIC_FIRST_CONDITION + CONDITION_TOPICS,
    /* These have no doorbell, and are only waited for. */
    TOPIC_NONE = TOPICS,
    TOPIC_ANY_ENDPOINT
};

/* The same in every process. Conditions that get the same topic only wake each other in vain. */
static inline Topic topic_of_key(uint64_t key)
{
    return (Topic)(TOPIC_FIRST_CONDITION + key % CONDITION_TOPICS);
}

/* What to wait for in order to hear of two topics, which are endpoints if they differ. */
static ALWAYS_INLINE Topic topic_join(Topic a, Topic b)
{
    if (a == b || b == TOPIC_NONE)
        return a;
    if (a == TOPIC_NONE || a == thread_endpoint)
        return b;
    return b == thread_endpoint ? a : TOPIC_ANY_ENDPOINT;
}

typedef enum {
    DOORBELL_IDLE,
    DOORBELL_ARMED,
    DOORBELL_FENCING,
    DOORBELL_FENCED, /* whoever stores for the topic from now on rings */
    DOORBELL_QUIET,  /* and a poll has since found nothing */
    DOORBELL_STAGE_MASK = 7
} DoorbellStage;

typedef struct {
    OWN_LINE_PAIR _Atomic uint32_t state; /* a stage, under a count of armings */
    _Atomic uint32_t futex;               /* of an endpoint: where its threads sleep, whatever for */
    _Atomic bool helper_listens;          /* the helper thread's subscription, to an endpoint */
    OWN_LINE _Atomic uint64_t subscribers[ENDPOINTS_MAX / 64];
} Doorbell;

/* This process's, by topic. The transport for shared memory moves them there at start-up. */
extern Doorbell *doorbells;

static ALWAYS_INLINE DoorbellStage doorbell_stage(uint32_t state)
{
    return state & DOORBELL_STAGE_MASK;
}

static ALWAYS_INLINE bool doorbell_is_armed(const Doorbell *doorbell)
{
    return doorbell_stage(atomic_load_explicit(&doorbell->state, memory_order_relaxed)) != DOORBELL_IDLE;
}

/* `all` are the doorbells of this process or of another. Returns whether the caller has to alert the other
 * process's helper thread. */
COLD bool doorbell_ring(Doorbell *all, Topic topic);

/* Call after the store that ends a wait. A load and a branch, unless the doorbell is armed. Locks may be
 * held. */
static ALWAYS_INLINE void progress_wake(Topic topic)
{
    park_light_fence(park_asymmetric);
    if (UNLIKELY(doorbell_is_armed(&doorbells[topic])))
        doorbell_ring(doorbells, topic);
}

/* Ends every sleep. Safe in a signal handler. */
void progress_wake_all(void);

/* Has the next ring wake the endpoint's threads. Arm the doorbell afterwards. */
void doorbell_subscribe(Topic topic, unsigned endpoint);

/* Returns the state that it is then in. */
uint32_t doorbell_arm(Topic topic);

/* For the endpoint whose doorbell was in that state, which is fenced, before a poll that found nothing. */
void doorbell_note_quiet(unsigned endpoint, uint32_t state);

/* Fences all armed doorbells, unless that was done lately. Returns 0 if it has, and otherwise the nanoseconds
 * after which to poll and try again. */
uint64_t doorbells_fence_if_due(uint64_t now);

typedef struct {
    OWN_LINE _Atomic uint64_t begun; /* by this process */
    _Atomic uint64_t finished;
    _Atomic uint64_t due; /* UINT64_MAX while one is under way */
} HeavyFences;

extern HeavyFences heavy_fences;
