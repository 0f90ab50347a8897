/* The helper thread's work on what is under way (progress/underway.h) at endpoints that nobody attends. */
#pragma once

#include "endpoints/base/idle_core.h"
#include "endpoints/progress/poll.h"

/* The helper thread's. It starts zeroed. Times are those of clock_nanoseconds. */
typedef struct {
    struct {
        Observation seen;
        bool unattended;
        uint32_t quiet_state;   /* of its doorbell, fenced, before a poll that found nothing; or 0 */
        uint64_t stalled_since; /* unattended with something under way; or 0 */
        uint64_t unasked_since; /* with a rendezvous, and its threads not told to ask for help; or 0 */
    } endpoints[ENDPOINTS_MAX];
    IdleCore idle_core;

    uint64_t underway_at; /* when something was last under way, */
    uint64_t stirred_at;  /* the program was last seen at it, */
    uint64_t useful_at;   /* and this thread last moved it on */
    uint64_t unfenced_since;
    bool was_underway; /* at the last look */
    bool looked_again;

    /* Peers' alerts. */
    uint64_t waited_for_until, offered_until;
    unsigned held; /* are left raised, so that they wake nobody */
    uint64_t held_until, hold;
} Assist;

/* Says that the program has woken the helper thread. */
void assist_note_kick(Assist *assist, uint64_t now);

/* Serves once, if there is cause. Returns the nanoseconds after which to call it again if no kick or alert
 * comes, or UINT64_MAX. */
uint64_t assist_serve(Assist *assist, uint64_t now);
