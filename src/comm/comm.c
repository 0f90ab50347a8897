/* The life of communicators, from draft to destruction, and the raising of errors on them. Any thread may
 * enter; the last release of a communicator may come from any thread, at any time after MPI_Comm_free. */
#include "endpoints/base/memory.h"
#include "src/comm/draft.h"
#include "src/comm/session.h"
#include "src/core/call.h"
#include "src/core/event.h"
#include "src/core/runtime.h"

#include <stdio.h>

enum { ID_WORLD = CONTEXT_ID_SPAN, ID_SELF = 2 * CONTEXT_ID_SPAN, ID_OPEN = 3 * CONTEXT_ID_SPAN };

enum { COMM_BYTES_IN_USE = 1024 }; /* with its mailboxes and its state for collectives */

_Static_assert((int)PURPOSE_COUNT <= (int)CONTEXT_ID_SPAN, "one id covers all contexts");
_Static_assert(sizeof(Comm) <= 512, "a program may hold hundreds of thousands of communicators");

Comm comm_world, comm_self;
void (*comm_on_open)(Comm *comm);

static void open_contexts(Comm *comm, uint64_t id, ContextKind user_kind)
{
    context_open(&comm->contexts[PURPOSE_USER], id + PURPOSE_USER, user_kind);
    context_open(&comm->contexts[PURPOSE_COLLECTIVE], id + PURPOSE_COLLECTIVE, CONTEXT_UNORDERED);
    context_open(&comm->contexts[PURPOSE_PARTITIONED], id + PURPOSE_PARTITIONED, CONTEXT_UNORDERED);
    context_open(&comm->contexts[PURPOSE_SERVICE], id + PURPOSE_SERVICE, CONTEXT_UNORDERED);
    comm->contexts[PURPOSE_USER].of_program = true;
    comm->opened = true;
    comm->unordered = user_kind == CONTEXT_UNORDERED;
}

static void start_predefined(Comm *comm, RankMap map, uint64_t id)
{
    comm->remote = map;
    comm->rank = rank_map_rank(&map, peer_self);
    comm->size = comm->remote_size = map.size;
    comm->errhandler = errhandler_initial();
    open_contexts(comm, id, CONTEXT_ORDERED);
}

void comms_start(int rank, int size)
{
    start_predefined(&comm_world, rank_map_range(0, size), ID_WORLD);
    start_predefined(&comm_self, rank_map_range(rank, 1), ID_SELF);
    context_open(&groups_context, ID_OPEN, CONTEXT_UNORDERED);
}

/* Before MPI 4, errors that belong to no object went to MPI_COMM_WORLD, and many programs still set only its
 * handler. So they go there until the user gives MPI_COMM_SELF one. */
static const ErrhandlerOwner unattached_to_world = {&comm_world.errhandler, MPI_COMM_WORLD};
static const ErrhandlerOwner unattached_to_self = {&comm_self.errhandler, MPI_COMM_SELF};

int comm_set_errhandler(Comm *comm, MPI_Errhandler handler)
{
    const int error = errhandler_slot_set(&comm->errhandler, OBJECT_COMM, handler);
    if (!error && comm == &comm_self)
        errhandler_take_unattached(&unattached_to_self);
    return error;
}

void comms_publish(bool published)
{
    if (published) {
        object_predefine(&comm_world.object, OBJECT_COMM, MPI_COMM_WORLD);
        object_predefine(&comm_self.object, OBJECT_COMM, MPI_COMM_SELF);
        errhandler_take_unattached(&unattached_to_world);
    } else {
        errhandler_take_unattached(NULL);
        predefined_objects[(uintptr_t)MPI_COMM_WORLD] = predefined_objects[(uintptr_t)MPI_COMM_SELF] = NULL;
    }
}

/* The memory of the last few communicators stays unused, so that the use of a freed handle is reported. */
static void bury(Comm *comm)
{
    enum { GRAVES = 16 };
    static Comm *_Atomic graves[GRAVES];
    static _Atomic unsigned next;
    free(atomic_exchange(&graves[next++ % GRAVES], comm));
}

static void comm_destroy(Object *object)
{
    Comm *comm = (Comm *)object;
    attachments_destroy(&comm->attachments);
    for (int purpose = 0; comm->opened && purpose < PURPOSE_COUNT; purpose++)
        context_close(&comm->contexts[purpose]);
    attributes_discard(&comm->attributes);
    object_name_clear(&comm->name);
    errhandler_slot_clear(&comm->errhandler);
    rank_map_clear(&comm->remote);
    comm_release(comm->local);
    if (comm->session)
        object_release(&comm->session->object);
    bury(comm);
}

void comm_release(Comm *comm)
{
    if (comm)
        object_release(&comm->object);
}

static Comm *comm_new(Heritage heritage, const RankMap *local, const RankMap *remote)
{
    Comm *comm = memory_lines(sizeof *comm);
    if (!comm)
        return NULL;
    object_init(&comm->object, OBJECT_COMM, comm_destroy);
    object_weigh(&comm->object, COMM_BYTES_IN_USE + rank_map_bytes(remote), false);
    comm->rank = rank_map_rank(local, peer_self);
    comm->size = local->size;
    comm->remote_size = remote->size;
    comm->remote = rank_map_share(remote);
    errhandler_slot_copy(&comm->errhandler, heritage.errhandler);
    comm->session = heritage.session;
    if (comm->session)
        object_retain(&comm->session->object);
    return comm;
}

Draft draft_new(Heritage heritage, const RankMap *local, const RankMap *remote)
{
    if (rank_map_rank(local, peer_self) < 0 || (remote && remote->size == 0))
        return (Draft){0};
    Comm *comm = comm_new(heritage, local, remote ? remote : local);
    if (comm && remote) {
        comm->inter = true;
        comm->local = comm_new(heritage, local, local);
    }
    if (comm && (!remote || comm->local))
        return (Draft){comm, MPI_SUCCESS};
    comm_release(comm);
    return draft_failed(error_no_memory());
}

CommId comm_new_id(void)
{
    const uint64_t context = context_new_id();
    return (CommId){context, context_new_id()};
}

Vote draft_vote(const Draft *draft, bool leader)
{
    Vote vote = {.id = leader ? comm_new_id() : (CommId){0}};
    if (draft->error)
        vote.flags =
            error_class_of(draft->error) == MPI_ERR_NO_MEM ? VOTE_FAILED | VOTE_NO_MEMORY : VOTE_FAILED;
    else if (draft->comm && !hints_allow_disorder(draft->comm))
        vote.flags = VOTE_ORDERED;
    return vote;
}

int draft_settle(Draft draft, Vote outcome, Comm **result)
{
    Comm *comm = draft.comm;
    *result = NULL;
    if (draft.error || outcome.flags & VOTE_FAILED) {
        if (comm)
            attributes_delete_all(&comm->attributes, comm_handle(comm));
        comm_release(comm);
        if (draft.error)
            return draft.error;
        return outcome.flags & VOTE_NO_MEMORY
                   ? error_new(MPI_ERR_NO_MEM, "another process is out of memory")
                   : error_new(MPI_ERR_OTHER, "the call failed in another process");
    }
    if (!comm)
        return MPI_SUCCESS;
    const CommId id = outcome.id;
    open_contexts(comm, id.context, outcome.flags & VOTE_ORDERED ? CONTEXT_ORDERED : CONTEXT_UNORDERED);
    if (comm->inter)
        open_contexts(comm->local, id.local_context, CONTEXT_ORDERED);
    const int64_t endpoint = endpoint_of_thread();
    event_raise(EVENT_COMM_CREATED, (EventData){{(int64_t)id.context, comm->size, comm->rank, endpoint}});
    if (comm_on_open)
        comm_on_open(comm);
    *result = comm;
    return MPI_SUCCESS;
}

int draft_agree(Draft draft, const Participants *participants, Comm **result)
{
    const Vote outcome = agreement_reach(participants, draft_vote(&draft, participants->index == 0));
    if (!draft.error)
        draft.error = participants_refusal(participants);
    return draft_settle(draft, outcome, result);
}

int comm_free(Comm *comm)
{
    if (comm == &comm_world || comm == &comm_self)
        return error_new(MPI_ERR_COMM, "comm is %s, which cannot be freed", comm_initial_name(comm));
    const int error = attributes_delete_all(&comm->attributes, comm_handle(comm));
    if (error)
        return error;
    attachments_close(&comm->attachments);
    event_raise(EVENT_COMM_FREED, (EventData){{(int64_t)comm->contexts[PURPOSE_USER].id}});
    comm->freed = true;
    comm_release(comm);
    return MPI_SUCCESS;
}

const char *comm_initial_name(const Comm *comm)
{
    return comm == &comm_world ? "MPI_COMM_WORLD" : comm == &comm_self ? "MPI_COMM_SELF" : "";
}

int comm_describe_bad(MPI_Comm handle)
{
    const int error = runtime_check();
    if (error)
        return error;
    if (handle == MPI_COMM_NULL)
        return error_new(MPI_ERR_COMM, "comm is MPI_COMM_NULL");
    if (handle == MPI_COMM_WORLD || handle == MPI_COMM_SELF)
        return error_new(MPI_ERR_COMM, "comm is %s, which a session does not make valid: the call is %s",
                         comm_initial_name(handle == MPI_COMM_WORLD ? &comm_world : &comm_self),
                         runtime_world_absence());
    return error_new(MPI_ERR_COMM, "comm is %p, which is not a communicator or has been freed",
                     (void *)handle);
}

int comm_expect_intra(const Comm *comm)
{
    if (comm->inter)
        return error_new(MPI_ERR_COMM, "comm is an intercommunicator, and must be an intracommunicator");
    return MPI_SUCCESS;
}

int comm_expect_inter(const Comm *comm)
{
    if (!comm->inter)
        return error_new(MPI_ERR_COMM, "comm is an intracommunicator, and must be an intercommunicator");
    return MPI_SUCCESS;
}

int comm_check_intra(MPI_Comm handle, Comm **comm)
{
    const int error = comm_check(handle, comm);
    return error ? error : comm_expect_intra(*comm);
}

int comm_check_inter(MPI_Comm handle, Comm **comm)
{
    const int error = comm_check(handle, comm);
    return error ? error : comm_expect_inter(*comm);
}

int comm_raise_error(Comm *comm, int code, const char *function)
{
    if (!comm)
        return error_raise_unattached(code, function);
    PIN_UNTIL_RETURN(comm);
    return errhandler_slot_raise(&comm->errhandler, comm_handle(comm), code, function);
}

/* A hash of the name. Two functions with the same code would only go undetected. */
static uint16_t code_of_call(const char *function)
{
    enum { CODES = 1021 };
    _Static_assert(CODES < 1 << COMM_CALL_CODE_BITS, "a code fits its bits");
    uint32_t hash = 0;
    for (const char *at = function; *at && !(at[0] == '_' && at[1] == 'c' && !at[2]); at++)
        hash = hash * 31 + (unsigned char)*at;
    return (uint16_t)(1 + hash % CODES);
}

void comm_mark_call(Comm *comm, const char *function)
{
    static THREAD_LOCAL const char *last;
    static THREAD_LOCAL uint16_t code;
    if (function != last)
        code = code_of_call(last = function);
    atomic_store_explicit(&comm->call_code, code, memory_order_relaxed);
}

int constructor_enter(MPI_Comm handle, MPI_Comm *newcomm, const char *function, Comm **comm)
{
    const int error = comm_check(handle, comm);
    if (error)
        return error;
    call_note(function, comm_describe_collective, *comm);
    comm_mark_call(*comm, function);
    return newcomm ? MPI_SUCCESS : error_null("newcomm");
}

int constructor_leave(Comm *parent, int error, const Comm *made, MPI_Comm *newcomm, const char *function)
{
    if (newcomm)
        *newcomm = comm_handle(made);
    return comm_raise(parent, error, function);
}
