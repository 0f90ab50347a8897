/* Blocking constructors of communicators, among the collectives of their parent. They have messages of their
 * own (participants.h) and are counted apart, but ask and fail as collectives do. Any thread may enter. */
#include "src/coll/coll.h"
#include "src/coll/mismatch.h"
#include "src/coll/question.h"
#include "src/coll/state.h"
#include "src/coll/watch.h"
#include "src/core/call.h"

static void enter(const Participants *participants)
{
    CollState *state = participants->size > 1 ? coll_state(participants->refuser) : NULL;
    if (!state)
        return;
    state->history.call = current_call.function;
    state->history.constructor = participants->call;
}

static int refusal(const Participants *participants)
{
    CollState *state = coll_state_peek(participants->refuser);
    return state && mismatch_ends_constructor(&state->history, participants->call.number)
               ? mismatch_report(&state->history, participants->refuser, FORM_BLOCKING)
               : MPI_SUCCESS;
}

/* After a mismatch the ranks' counts differ, which must not keep them from making a duplicate. */
static void ask(const Participants *participants, int peer)
{
    const CollState *state = coll_state_peek(participants->refuser);
    if (!state || mismatch_ends(&state->history, FORM_BLOCKING, UINT64_MAX))
        return;
    Past own;
    history_read(&state->history, FORM_BLOCKING, &own);
    question_ask_from_constructor(participants->refuser, participants->call, &own, peer);
}

static bool await(const Participants *participants, const Operation *operation, int peer)
{
    Watch watch = {0};
    Waiter waiter = waiter_start(operation->topic);
    while (!operation_done(operation) && !(waiter.waiting_since && refusal(participants))) {
        if (waiter.waiting_since && watch_is_due(&watch, &waiter, watch_patience()))
            ask(participants, peer);
        waiter_step(&waiter);
    }
    waiter_finish(&waiter);
    return operation_done(operation);
}

const ConstructorHooks coll_constructor_hooks = {enter, await, refusal};
