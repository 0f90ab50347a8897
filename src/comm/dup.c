/* Duplicates of communicators, blocking and not. A nonblocking duplicate is drafted at the call, and a
 * continuation, in whichever thread polls, runs its agreement and opens it. */
#include "endpoints/base/memory.h"
#include "endpoints/progress/underway.h"
#include "src/comm/draft.h"
#include "src/core/request.h"

static Draft draft_twin(const Comm *parent)
{
    return draft_new(heritage_of(parent), comm_local_map(parent), parent->inter ? &parent->remote : NULL);
}

int comm_dup(Comm *parent, Comm **result)
{
    const Participants participants = participants_of_comm(parent);
    return draft_agree(draft_twin(parent), &participants, result);
}

static Draft draft_duplicate(Comm *parent, const Info *info)
{
    Draft draft = draft_twin(parent);
    if (draft.comm) {
        draft_add_hints(&draft, info);
        attachments_duplicate(&draft.comm->attachments, &parent->attachments);
        draft.error = attributes_copy(&parent->attributes, comm_handle(parent), &draft.comm->attributes);
    }
    return draft;
}

static int duplicate(MPI_Comm comm, MPI_Info info, MPI_Comm *newcomm, const char *function)
{
    PIN_UNTIL_RETURN(comm, info);
    Comm *parent, *made = NULL;
    Info *hints;
    int error = constructor_enter(comm, newcomm, function, &parent);
    if (!error)
        error = info_check(info, &hints);
    if (!error) {
        const Participants participants = participants_of_comm(parent);
        error = draft_agree(draft_duplicate(parent, hints), &participants, &made);
    }
    return constructor_leave(parent, error, made, newcomm, function);
}

int PMPI_Comm_dup(MPI_Comm comm, MPI_Comm *newcomm)
{
    return duplicate(comm, MPI_INFO_NULL, newcomm, __func__);
}
MPI_ALIAS(MPI_Comm_dup);

int PMPI_Comm_dup_with_info(MPI_Comm comm, MPI_Info info, MPI_Comm *newcomm)
{
    return duplicate(comm, info, newcomm, __func__);
}
MPI_ALIAS(MPI_Comm_dup_with_info);

typedef struct {
    Draft draft;
    Agreement agreement;
} Duplication;

/* Does nothing the second time. */
static void duplication_settle(Duplication *duplication)
{
    Comm *made;
    if (duplication->draft.comm)
        duplication->draft =
            draft_failed(draft_settle(duplication->draft, duplication->agreement.vote, &made));
}

static Advance duplication_advance(Operation *operation)
{
    Duplication *duplication = request_of(operation)->state;
    const Advance state = agreement_advance(&duplication->agreement);
    if (state == ADVANCE_FINISHED) {
        if (!(duplication->agreement.vote.flags & VOTE_FAILED) && thread_may_call_user())
            duplication_settle(duplication);
        operation_finish(operation, RESULT_OK);
    }
    return state;
}

/* Settles what the continuation could not: a failure runs delete callbacks, which may wait, and a success a
 * tool's callbacks. */
static int duplication_query(Request *request, UNUSED MPI_Status *status)
{
    Duplication *duplication = request->state;
    duplication_settle(duplication);
    return duplication->draft.error;
}

static int duplication_release(Request *request)
{
    duplication_settle(request->state);
    free(request->state);
    return MPI_SUCCESS;
}

static const RequestType duplication_type = {.name = "a nonblocking duplication of a communicator",
                                             .query = duplication_query,
                                             .release = duplication_release,
                                             .must_complete = true};

/* The other processes need this one's vote whatever happens, so it waits for the little memory that takes. */
static void duplication_start(Comm *parent, const Info *hints, MPI_Comm *newcomm, MPI_Request *handle)
{
    Duplication *duplication = memory_alloc_or_wait(sizeof *duplication);
    Request *request;
    for (unsigned attempts = 0; !(request = request_new(&duplication_type, parent, NULL));)
        memory_wait(&attempts);
    Participants participants = participants_of_comm_nonblocking(parent);
    participants.parent = &request->transfer.operation;
    request->state = duplication;
    operation_start(&request->transfer.operation);
    duplication->draft = draft_duplicate(parent, hints);
    *newcomm = comm_handle(duplication->draft.comm);
    *handle = request_handle(request);
    agreement_start(&duplication->agreement, &participants,
                    draft_vote(&duplication->draft, participants.index == 0));
    if (duplication_advance(&request->transfer.operation) != ADVANCE_FINISHED)
        operation_drive(&request->transfer.operation, duplication_advance);
}

static int duplicate_later(MPI_Comm comm, MPI_Info info, MPI_Comm *newcomm, MPI_Request *request,
                           const char *function)
{
    PIN_UNTIL_RETURN(comm, info);
    Comm *parent;
    Info *hints;
    int error = constructor_enter(comm, newcomm, function, &parent);
    if (!error)
        error = request ? info_check(info, &hints) : error_null("request");
    if (error)
        return constructor_leave(parent, error, NULL, newcomm, function);
    duplication_start(parent, hints, newcomm, request);
    return MPI_SUCCESS;
}

int PMPI_Comm_idup(MPI_Comm comm, MPI_Comm *newcomm, MPI_Request *request)
{
    return duplicate_later(comm, MPI_INFO_NULL, newcomm, request, __func__);
}
MPI_ALIAS(MPI_Comm_idup);

int PMPI_Comm_idup_with_info(MPI_Comm comm, MPI_Info info, MPI_Comm *newcomm, MPI_Request *request)
{
    return duplicate_later(comm, info, newcomm, request, __func__);
}
MPI_ALIAS(MPI_Comm_idup_with_info);
