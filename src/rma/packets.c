/* Cuts an access into steps of a stream. Any thread may enter. */
#include "src/rma/access.h"

#include "src/core/settings.h"
#include "src/rma/ordering.h"
#include "src/rma/range.h"

enum { ELEMENT_MAX = 32 };

/* Until the lock is known to be granted, only the stream that requests it keeps operations waiting. */
static Stream *stream_for(const Access *access, bool ordered)
{
    Target *target = access->target;
    if (!ordered)
        return target->stage == STAGE_READY ? stream_of_thread(target) : stream_home(target);
    const Span span = range_span(access->offset, access->count, access->type);
    return ordering_choose(target, (uint64_t)span.low, (uint64_t)span.low + (uint64_t)span.size);
}

static size_t largest_piece(const Access *access)
{
    const size_t most = size_min((size_t)setting_fragment_bytes, PIECE_MAX);
    if (access->kind < STEP_ACCUMULATE || access->size <= most)
        return most;
    const size_t element = (size_t)access->type->basic->size;
    return most / element * element;
}

static void open_access(Stream *stream, int64_t token, const Opening *opening, const void *description)
{
    const Buffer head = buffer_of_bytes(opening, sizeof *opening);
    stream_add(stream, (Step){.kind = STEP_OPEN, .size = sizeof *opening, .place = token}, &head, 0, NULL);
    const Buffer rest = buffer_of_bytes(description, opening->description_size);
    for (size_t done = 0; done < rest.size; done += PIECE_MAX) {
        const Step step = {
            .kind = STEP_DESCRIBE, .size = (uint32_t)size_min(PIECE_MAX, rest.size - done), .place = token};
        stream_add(stream, step, &rest, done, NULL);
    }
}

static void send_pieces(const Access *access, Stream *stream, Step step, size_t piece, Request *request)
{
    char both[2 * ELEMENT_MAX];
    Buffer data = access->origin;
    if (access->kind == STEP_SWAP) {
        memcpy(both, access->origin.base, access->size);
        memcpy(both + access->size, access->compare, access->size);
        data = buffer_of_bytes(both, 2 * access->size);
    }
    for (size_t done = access->done; done < access->size; done += piece) {
        step.size = (uint32_t)size_min(piece, access->size - done);
        const Destination destination = {access->result, done,
                                         done + step.size == access->size ? request : NULL};
        stream_add(stream, step, &data, done, &destination);
    }
}

static int send_access(const Access *access, Buffer place, const void *description, size_t description_size)
{
    if (description_size > DESCRIPTION_MAX)
        return error_new(MPI_ERR_TYPE, "target_datatype takes %zu bytes to describe, and the limit is %d",
                         description_size, DESCRIPTION_MAX);
    const bool ordered = access->kind >= STEP_ACCUMULATE && access->target->win->hints.ordering;
    Stream *stream = stream_for(access, ordered);
    Request *request = NULL;
    if (access->request && access_fetches(access)) {
        if (!(request = access_request_new(access)))
            return error_no_memory();
        *access->request = request_handle(request);
    }

    const size_t piece = largest_piece(access);
    Step step = {
        .kind = (uint8_t)access->kind, .kernel = access->kernel, .place = (int64_t)(uintptr_t)place.base};
    if (place.layout || access->size > piece || access->done) {
        const Opening opening = {place.layout ? access->offset : step.place,
                                 place.layout ? access->count : (int64_t)place.size, access->size,
                                 description_size, access->done};
        step.continues = true;
        step.place = stream_token(stream);
        open_access(stream, step.place, &opening, description);
    }
    send_pieces(access, stream, step, piece, request);
    if (access->result.layout && !request)
        stream_keep(stream, access->result_type);
    if (ordered)
        ordering_confirm(access->target, stream);
    if (access->request && !request)
        stream_ask(stream, FLUSH_LOCAL);
    return MPI_SUCCESS;
}

int access_by_packets(const Access *access)
{
    const Buffer place = range_buffer(NULL, access->offset, access->count, access->type);
    if (!place.layout)
        return send_access(access, place, NULL, 0);
    const void *description = NULL;
    size_t size = 0;
    int error = datatype_flatten(access->type, &description, &size);
    if (!error)
        error = send_access(access, place, description, size);
    datatype_flatten_end(access->type, description);
    return error;
}
