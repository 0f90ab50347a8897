/* Finds leftovers: for collectives that wait, for MPI_Comm_free and for MPI_Finalize. */
#include "src/coll/leftovers.h"

#include "src/coll/coll.h"
#include "src/coll/shared_buffer.h"

#include <sched.h>

/* How many a free and a wait look at, since a correct program may have millions. MPI_Finalize looks at
 * all. */
enum { MESSAGES_AT_FREE = 64, MESSAGES_IN_WAIT = 1024 };

/* Returns whether the message contradicts `own`. */
static bool contradicts(const LabelReading *reading, const Past *own, Finding *finding)
{
    const uint64_t numbers = label_numbers(reading->form), behind = (own->entered - reading->turn) % numbers;
    const HistoryRun *run = behind < numbers / 2 ? past_find(own, own->entered - behind) : NULL;
    if (!run)
        return false;
    const Signature signature = (reading->signature & reading->known) | (run->signature & ~reading->known);
    if (signature == run->signature || !signature_is_valid(signature))
        return false;
    Past sender;
    past_of_one(&sender, reading->rank, own->entered - behind, signature);
    return mismatch_compare(&sender, own, reading->form, IN_CONTACT | (reading->remote ? BETWEEN_GROUPS : 0),
                            finding);
}

typedef struct {
    const History *history;
    FormKind form;
    const Past *own;
    Leftover *earliest;
    int messages_left;
} Search;

static bool keep_earliest(uint64_t context, const Matched *message, void *argument)
{
    Search *search = argument;
    if (search->messages_left-- == 0)
        return false;
    if (context != search->history->context)
        return true;
    const LabelReading reading = label_read(search->history, message);
    const uint64_t earliest = search->earliest->finding.number;
    Finding finding;
    if (reading.form == search->form && contradicts(&reading, search->own, &finding) &&
        (!earliest || finding.number < earliest))
        *search->earliest = (Leftover){finding, reading.rank, reading.remote};
    return true;
}

bool leftovers_find(const History *history, unsigned endpoint, FormKind form, const Past *own,
                    Leftover *leftover)
{
    leftover->finding.number = 0;
    transfer_visit_unexpected_at(endpoint, keep_earliest,
                                 &(Search){history, form, own, leftover, MESSAGES_IN_WAIT});
    return leftover->finding.number;
}

/* At the end of a communicator's use. */

static void record_message_locked(History *history, const Matched *message)
{
    const LabelReading reading = label_read(history, message);
    if (reading.form >= FORM_KINDS)
        return;
    Past own;
    Finding finding;
    history_read(history, reading.form, &own);
    if (contradicts(&reading, &own, &finding))
        mismatch_record_locked(history, reading.form, &finding);
}

enum { NONE_HAS_PARTED, FIRST_IS_PARTING, FIRST_HAS_PARTED };

/* The first member to finish with a shared buffer leaves its past there, and the others compare theirs. */
static bool differs_from_first_to_part(const CollState *state, Finding *finding)
{
    if (!state->shared)
        return false;
    SharedHeader *header = state->shared->header;
    Past own;
    history_read(&state->history, FORM_BLOCKING, &own);
    if (atomic_compare_exchange_strong(&header->parting, &(int){NONE_HAS_PARTED}, FIRST_IS_PARTING)) {
        header->first_to_part = own;
        header->parting = FIRST_HAS_PARTED;
        return false;
    }
    while (header->parting == FIRST_IS_PARTING)
        sched_yield();
    return mismatch_compare(&own, &header->first_to_part, FORM_BLOCKING, 0, finding);
}

/* The form of a finding that is short of that stage, or FORM_KINDS. */
static FormKind form_to_report_locked(const History *history, FindingStage stage)
{
    for (FormKind form = 0; history->findings && form < FORM_KINDS; form++)
        if (history->findings[form].number && history->findings[form].stage < stage)
            return form;
    return FORM_KINDS;
}

typedef struct {
    History *history;
    int messages_left;
} Glance;

static bool record_if_own(uint64_t context, const Matched *message, void *argument)
{
    Glance *glance = argument;
    if (context == glance->history->context) {
        history_lock(context);
        record_message_locked(glance->history, message);
        history_unlock(context);
    }
    return --glance->messages_left > 0;
}

int leftovers_check_at_free(CollState *state)
{
    History *history = &state->history;
    Finding finding;
    if (!coll_state_try_enter(state, "MPI_Comm_free")) {
        if (differs_from_first_to_part(state, &finding))
            mismatch_record(history, FORM_BLOCKING, &finding);
        transfer_visit_latest_unexpected(record_if_own, &(Glance){history, MESSAGES_AT_FREE});
        coll_state_leave(state);
    }
    const bool returns_errors = errhandler_slot_returns(&history->comm->errhandler);
    history_lock(history->context);
    history->returned_errors = returns_errors;
    const FormKind form = form_to_report_locked(history, FINDING_REPORTED);
    history_unlock(history->context);
    return form < FORM_KINDS ? mismatch_report(history, history->comm, form) : MPI_SUCCESS;
}

/* A session's communicators may still be in use. */
static bool is_finalized(const History *history)
{
    return !history->comm || !history->comm->session;
}

static bool record_any(uint64_t context, const Matched *message, UNUSED void *argument)
{
    if (context % CONTEXT_ID_SPAN != PURPOSE_COLLECTIVE)
        return true;
    history_lock(context);
    History *history = history_find_locked(context);
    if (history && is_finalized(history))
        record_message_locked(history, message);
    history_unlock(context);
    return true;
}

typedef struct {
    Finding finding;
    FormKind form;
    Comm *comm;
    bool returned_errors;
} Unreported;

/* It goes on after the first, since other members compare with what this one leaves in shared buffers. */
static bool find_unreported(History *history, void *argument)
{
    Unreported *unreported = argument;
    Finding finding;
    if (!is_finalized(history))
        return true;
    if (history->comm && differs_from_first_to_part(CONTAINER_OF(history, CollState, history), &finding))
        mismatch_record_locked(history, FORM_BLOCKING, &finding);
    const FormKind form = form_to_report_locked(history, FINDING_HEARD);
    if (form < FORM_KINDS && !unreported->finding.number)
        *unreported = (Unreported){history->findings[form], form,
                                   history->comm && !history->comm->freed ? history->comm : NULL,
                                   history->returned_errors};
    return true;
}

int coll_finalize(const char *function)
{
    Unreported unreported = {0};
    progress_poll_once(TOPIC_ANY_ENDPOINT);
    transfer_visit_unexpected(record_any, NULL);
    histories_visit(find_unreported, &unreported);
    if (!unreported.finding.number)
        return MPI_SUCCESS;
    if (!unreported.returned_errors)
        mismatch_await_turn(unreported.comm ? unreported.comm : &comm_world);
    const int error = mismatch_error(&unreported.finding, unreported.comm, unreported.form);
    return unreported.returned_errors ? error : comm_raise(unreported.comm, error, function);
}
