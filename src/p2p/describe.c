#include "src/p2p/describe.h"

#include "src/core/integer.h"
#include "src/core/runtime.h"
#include "src/p2p/completion.h"

enum { REQUESTS_SHOWN = 8, NEAR_MATCHES_SHOWN = 4 };

typedef struct {
    Awaited *awaited;
    uint64_t context;
    int source, tag, shown;
} NearMatches;

/* One that differs in just one of communicator, source and tag is probably the one that was meant. */
static bool note_near_match(uint64_t context, const Matched *message, void *argument)
{
    NearMatches *near = argument;
    const bool other_comm = context != near->context;
    const bool other_source = near->source != MPI_ANY_SOURCE && near->source != message->source;
    const bool other_tag = near->tag != MPI_ANY_TAG && near->tag != message->tag;
    if (context % CONTEXT_ID_SPAN != PURPOSE_USER || other_comm + other_source + other_tag != 1)
        return true;
    awaited_append(near->awaited,
                   "\n  not received: %zu bytes from rank %d with tag %d, which has another %s",
                   message->size, message->source, message->tag,
                   other_comm     ? "communicator"
                   : other_source ? "source"
                                  : "tag");
    return ++near->shown < NEAR_MATCHES_SHOWN;
}

void awaited_append_envelope(Awaited *awaited, const Comm *comm, int rank, int tag)
{
    if (rank == MPI_ANY_SOURCE)
        awaited_append(awaited, "any rank");
    else
        awaited_append(awaited, "rank %d", rank);
    if (tag == MPI_ANY_TAG)
        awaited_append(awaited, " with any tag on ");
    else
        awaited_append(awaited, " with tag %d on ", tag);
    awaited_append_comm(awaited, comm);
    if (rank < 0)
        return;
    const int peer = comm_peer(comm, rank);
    awaited_add_needed(awaited, peer);
    if (peer >= runtime_size())
        awaited_append(awaited, " (a process of another job)");
    else if (comm->inter || comm->remote.form != RANK_MAP_OFFSET || comm->remote.first != 0)
        awaited_append(awaited, " (world rank %d)", peer);
}

void receive_describe(const char *what, const Comm *comm, int source, int tag, Awaited *awaited)
{
    awaited_begin(awaited, "%s from ", what);
    awaited_append_envelope(awaited, comm, source, tag);
    NearMatches near = {awaited, comm->contexts[PURPOSE_USER].id, source, tag, 0};
    transfer_visit_unexpected(note_near_match, &near);
}

static void describe(const Request *request, Awaited *awaited)
{
    const Transfer *transfer = &request->transfer;
    const Comm *comm = request->comm;
    if (request->type->describe) {
        request->type->describe(request, awaited);
    } else if (!request->type->plain_transfer) {
        awaited_begin(awaited, "%s%s", request->type->name, comm ? " on " : "");
        if (comm)
            awaited_append_comm(awaited, comm);
    } else if (transfer->sending) {
        awaited_begin(awaited, "%s of %zu bytes to ", request->type->name, transfer->operation.buffer.size);
        awaited_append_envelope(awaited, comm, request->destination, transfer->tag);
    } else {
        receive_describe(request->type->name, comm, transfer->source, transfer->tag, awaited);
    }
}

void requests_describe(const void *subject, Awaited *awaited)
{
    const RequestList *list = subject;
    int pending = 0;
    for (int i = 0; i < list->count; i++) {
        const Request *request =
            request_if_active(list->integers ? integer_handle(list->integers[i]) : list->handles[i]);
        if (request && !request_done(request) && ++pending <= REQUESTS_SHOWN)
            describe(request, awaited);
    }
    if (pending > REQUESTS_SHOWN)
        awaited_begin(awaited, "and %d more requests", pending - REQUESTS_SHOWN);
}

void requests_describe_any(const void *list, Awaited *awaited)
{
    awaited->any_one = true;
    requests_describe(list, awaited);
}
