/* What a communicator keeps for its collectives. It is made by the first of them, or by a constructor. */
#pragma once

#include "src/coll/history.h"
#include "src/coll/schedule.h"
#include "src/comm/comm.h"

/* A plain call that repeats the one before touches only the first line. */
typedef struct {
    Attachment attachment;
    const char *_Atomic occupant; /* the function that a thread is inside, or NULL */
    _Atomic bool direct;          /* it is one node, and has its shared buffer */

    /* The occupant's. */
    int32_t calls; /* that could have used a shared buffer, until it is time to open one */
    struct SharedBuffer *shared;
    History history;

    /* Fixed. */
    Placement placement;
} CollState;

_Static_assert(sizeof(CollState) <= 3 * CACHE_LINE,
               "a program may hold hundreds of thousands of communicators");
_Static_assert(offsetof(CollState, history.entered[FORM_BLOCKING]) < CACHE_LINE, "the first line");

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

/* The slow part of coll_state_add. */
void coll_state_begin_run(CollState *state, FormKind form, Signature signature);

/* Counts a collective that the calling thread enters. */
static ALWAYS_INLINE void coll_state_add(CollState *state, FormKind form, Signature signature)
{
    if (UNLIKELY(signature != history_latest(&state->history, form)))
        coll_state_begin_run(state, form, signature);
    history_add(&state->history, form);
}

/* Readies an empty schedule, for messages of the latest collective in that form. */
static ALWAYS_INLINE void coll_state_start_schedule(const CollState *state, Comm *comm, FormKind form,
                                                    Schedule *schedule)
{
    schedule_init(schedule, &state->placement, comm->inter ? comm->remote_size : 0);
    schedule->comm = comm;
    schedule->label = label_of_latest(&state->history, form);
}
