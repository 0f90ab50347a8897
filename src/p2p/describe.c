/* What pending requests wait for, in words, for hang reports. The waiting thread calls these. */
#include "src/core/integer.h"
#include "src/core/text.h"
#include "src/p2p/completion.h"

#include <stdio.h>

enum { REQUESTS_SHOWN = 8, NEAR_MATCHES_SHOWN = 4, NAME_MAX_BYTES = 200 };

typedef struct {
    char *text;
    size_t size;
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
    text_append(near->text, near->size,
                "\n  not received: %zu bytes from rank %d with tag %d, which has another %s", message->size,
                message->source, message->tag,
                other_comm     ? "communicator"
                : other_source ? "source"
                               : "tag");
    return ++near->shown < NEAR_MATCHES_SHOWN;
}

static void append_envelope(const Comm *comm, int rank, int tag, char *text, size_t size)
{
    char name[NAME_MAX_BYTES];
    comm_describe(comm, name, sizeof name);
    if (rank == MPI_ANY_SOURCE)
        text_append(text, size, "any rank");
    else
        text_append(text, size, "rank %d", rank);
    if (tag == MPI_ANY_TAG)
        text_append(text, size, " with any tag on %s", name);
    else
        text_append(text, size, " with tag %d on %s", tag, name);
}

void receive_describe(const char *what, const Comm *comm, int source, int tag, char *text, size_t size)
{
    snprintf(text, size, "%s from ", what);
    append_envelope(comm, source, tag, text, size);
    NearMatches near = {text, size, comm->contexts[PURPOSE_USER].id, source, tag, 0};
    transfer_visit_unexpected(note_near_match, &near);
}

static void describe(const Request *request, char *text, size_t size)
{
    const Transfer *transfer = &request->transfer;
    const Comm *comm = request->comm;
    if (!request->type->plain_transfer) {
        snprintf(text, size, "%s%s", request->type->name, comm ? " on " : "");
        if (comm)
            comm_describe(comm, text + strlen(text), size - strlen(text));
    } else if (transfer->sending) {
        snprintf(text, size, "%s of %zu bytes to ", request->type->name, transfer->operation.buffer.size);
        append_envelope(comm, request->destination, transfer->tag, text, size);
    } else {
        receive_describe(request->type->name, comm, transfer->source, transfer->tag, text, size);
    }
}

void requests_describe(const void *subject, char *text, size_t size)
{
    const RequestList *list = subject;
    int pending = 0;
    text[0] = 0;
    for (int i = 0; i < list->count; i++) {
        const Request *request =
            request_if_active(list->integers ? integer_handle(list->integers[i]) : list->handles[i]);
        if (!request || request_done(request) || ++pending > REQUESTS_SHOWN)
            continue;
        if (pending > 1)
            text_append(text, size, "\n");
        describe(request, text + strlen(text), size - strlen(text));
    }
    if (pending > REQUESTS_SHOWN)
        text_append(text, size, "\nand %d more requests", pending - REQUESTS_SHOWN);
}
