/* What a communicator keeps for its collectives. It is made by the first of them. */
#pragma once

#include "src/coll/history.h"
#include "src/coll/schedule.h"
#include "src/comm/comm.h"

/* A schedule uses its tag and the next. Each form has a range of its own: persistent collectives keep their
 * tags, and other MPIs let ranks start a nonblocking one on different sides of a blocking one. */
enum { COLL_TURNS = 1 << 28, COLL_TAG_DIRECT = FORM_KINDS * COLL_TURNS * 2 };

typedef struct {
    Attachment attachment;
    const char *_Atomic occupant; /* the function that a thread is inside, or NULL */
    _Atomic bool direct;          /* it is one node, and has its shared buffer */

    /* The occupant's. */
    struct SharedBuffer *shared;
    int64_t calls; /* that could have used a shared buffer */

    History history;
    _Atomic uint32_t turns[FORM_KINDS];

    /* Fixed. */
    Placement placement;
} CollState;

CollState *coll_state_make(Comm *comm);

/* NULL before the first collective. */
static ALWAYS_INLINE CollState *coll_state_peek(const Comm *comm)
{
    return attachments_find(&comm->attachments, ATTACHMENT_COLLECTIVES);
}

/* NULL without memory. */
static ALWAYS_INLINE CollState *coll_state(Comm *comm)
{
    CollState *state = coll_state_peek(comm);
    return LIKELY(state) ? state : coll_state_make(comm);
}

/* Returns NULL, or the function that another thread is inside. */
static ALWAYS_INLINE const char *coll_state_try_enter(CollState *state, const char *function)
{
    const char *occupant = NULL;
    atomic_compare_exchange_strong_explicit(&state->occupant, &occupant, function, memory_order_acquire,
                                            memory_order_relaxed); /* pairs with coll_state_leave */
    return occupant;
}

/* The error for that. */
COLD int coll_state_refuse(const Comm *comm, const char *occupant);

/* Fails without memory, or if another thread is inside a collective on the communicator. */
int coll_state_enter(Comm *comm, const char *function, CollState **state);

static ALWAYS_INLINE void coll_state_leave(CollState *state)
{
    atomic_store_explicit(&state->occupant, NULL, memory_order_release);
}

/* Readies an empty schedule, with the tag of the communicator's next collective in that form. */
void coll_state_take_turn(CollState *state, Comm *comm, FormKind form, Schedule *schedule);

/* For a schedule that could not be built, so that the call may be repeated. */
void coll_state_return_turn(CollState *state, FormKind form);
