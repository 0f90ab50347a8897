/* Strangers are the processes of other jobs. One gets a number when it is first named, and is forgotten once
 * it has ended and nothing holds it. Any thread may call these, with locks held. */
#pragma once

#include "endpoints/transport/peer.h"

static inline bool peer_is_stranger(int number)
{
    return number >= endpoints_config.size;
}

/* How many there can be at a time: PEERS_FOREIGN_MAX, or fewer where address space is short. */
int strangers_limit(void);

/* Whether there has ever been one. */
bool strangers_met(void);

/* What keeps pointers to a peer, its channels or its inlets holds it. These do nothing for a peer of this
 * job.
 */
void stranger_hold(int number);
void stranger_drop(int number);

/* Counts the connections that a stranger is part of. Returns how many there are now. */
int stranger_add_ties(int number, int change);

/* Whether it is a stranger whose end is no fault. */
bool stranger_is_untied(int number);

/* Holds all that have been reached and not forgotten. Returns their numbers, to be freed. */
int *strangers_hold_all(int *count);

/* The queue of those that may have ended. A stranger is in it at most once. Popping gives -1 if it is empty.
 */
void stranger_queue_push(int number);
int stranger_queue_pop(void);
int stranger_queue_length(void);

/* The first step of forgetting, which fails if it is held. Its name would get a new number from now on. */
bool stranger_unname(int number);

/* The last. Groups may still have the number, so it is given out again only when no fresh one is left. */
void stranger_forget(int number);

/* The rest is for peer.c. */
Result strangers_start(void);
int stranger_number(ProcessName name); /* -1 if there are too many */
ProcessName stranger_name(int number);
const char *stranger_card(int number); /* NULL until it is set */
Result stranger_set_card(int number, const char *card);
