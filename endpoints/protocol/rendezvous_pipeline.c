/* The scheme that suits every transport and buffer: fragments in packets, with a few in flight. */
#include "endpoints/base/clock.h"
#include "endpoints/base/memory.h"
#include "endpoints/base/settings.h"
#include "endpoints/protocol/rendezvous.h"

enum { FRAGMENTS_IN_FLIGHT = 8 };

/* On a node, a message is cut into so many fragments, so that the two copies overlap. */
enum { FRAGMENTS_LEAST = 4, OVERLAPPING_BYTES_LEAST = 16384 };

static bool begin(Transfer *receive, UNUSED Peer *peer)
{
    receive->copiers = 1;
    rendezvous_register_or_wait(receive, STAGE_FRAGMENTS);
    rendezvous_send_cts(receive, SCHEME_PIPELINE, 0);
    return true;
}

/* A receive's `credited` is the inlet of its first fragment, so that one thread at a time fills it. */
static Transfer *admit_fragment(Inlet *inlet, const Note *note, size_t size)
{
    lock_acquire(rendezvous_lock_of(note->id), LOCK_HANDLER);
    Transfer *receive = rendezvous_find_locked(inlet, note->id, STAGE_FRAGMENTS, false);
    const bool valid = receive && (!receive->credited || receive->credited == (uintptr_t)inlet) &&
                       note->value == receive->moved &&
                       size <= receive->operation.status.size - receive->moved;
    if (valid) {
        receive->credited = (uintptr_t)inlet;
        receive->moved += size;
    }
    lock_release(rendezvous_lock_of(note->id));
    return valid ? receive : NULL;
}

void pipeline_leave(Transfer *receive)
{
    if (--receive->copiers)
        return;
    rendezvous_forget(receive);
    rendezvous_finish(receive, RESULT_OK);
}

static PacketOutcome handle_fragment(Inlet *inlet, const void *body, size_t size)
{
    const Note *note = body;
    Transfer *receive = size > sizeof *note ? admit_fragment(inlet, note, size - sizeof *note) : NULL;
    if (!receive)
        return PACKET_MALFORMED;
    const Operation *operation = &receive->operation;
    const bool timed = receive->way == COPY_STAGED && note->value == 0;
    const uint64_t start = timed ? clock_nanoseconds() : 0;
    buffer_write(&operation->buffer, note->value, size - sizeof *note, note + 1);
    if (timed)
        copy_note_time(operation->topic, operation->status.size, true, size - sizeof *note,
                       clock_nanoseconds() - start);
    if (receive->moved == operation->status.size)
        pipeline_leave(receive);
    else if (note->wants_credit)
        rendezvous_send_note(receive->channel, PACKET_CREDIT, receive->remote_id, receive->moved);
    return PACKET_HANDLED;
}

static size_t window_of(const Transfer *send)
{
    if (send->at_once)
        return SIZE_MAX;
    Channel *channel = send->channel;
    lock_acquire(&channel->lock, LOCK_CHANNEL);
    const bool congested = channel_congested_locked(channel);
    lock_release(&channel->lock);
    return congested ? 1 : FRAGMENTS_IN_FLIGHT * (size_t)setting_fragment_bytes;
}

static size_t fragment_size_of(const Transfer *send)
{
    size_t size = (size_t)setting_fragment_bytes;
    while (peer_get(send->operation.peer)->local && size / 2 >= OVERLAPPING_BYTES_LEAST &&
           size * FRAGMENTS_LEAST > send->operation.status.size)
        size /= 2;
    return size;
}

/* Short of memory, a fragment shrinks to what needs none, and so does the window. Sets the size that it had.
 */
static Result send_fragment(const Transfer *send, size_t offset, size_t *size, size_t *window)
{
    for (unsigned attempts = 0;; memory_wait(&attempts)) {
        const Note note = {send->remote_id, offset, send->operation.status.size > *window};
        const Result result =
            packet_send(send->channel, PACKET_FRAGMENT, &note, sizeof note, &send->operation.buffer, offset,
                        *size, PACKET_OPTIONAL | (note.wants_credit ? PACKET_AWAITED : 0));
        if (result != RESULT_NO_MEMORY)
            return result;
        *size = size_min(*size, PACKET_SMALL - sizeof note);
        *window = size_min(*window, FRAGMENTS_IN_FLIGHT * *size);
    }
}

/* `moved` is raised before a fragment leaves, since its credit may come at once. A credit stands for all the
 * fragments before it, and the last one before a pause always asks for one. */
static Advance stream(Operation *operation)
{
    Transfer *send = (Transfer *)operation;
    Lock *lock = rendezvous_lock_of(send->id);
    const size_t most = fragment_size_of(send);
    size_t window = window_of(send), offset = send->moved;
    Result result = RESULT_OK;
    while (offset < operation->status.size && result == RESULT_OK) {
        size_t size = size_min(most, operation->status.size - offset);
        lock_acquire(lock, LOCK_HANDLER);
        const bool more = send->streaming = offset - size_min(offset, send->credited) < window;
        send->moved = offset + (more ? size : 0);
        lock_release(lock);
        if (!more)
            return ADVANCE_FINISHED;
        result = send_fragment(send, offset, &size, &window);
        offset += size;
    }
    rendezvous_forget(send);
    rendezvous_finish(send, result);
    return ADVANCE_FINISHED;
}

static void stream_later_locked(Transfer *send)
{
    lock_assert_held(rendezvous_lock_of(send->id));
    if (send->streaming)
        return;
    send->streaming = true;
    send->operation.continuation = stream;
    operation_defer(&send->operation);
}

void pipeline_send_locked(Transfer *send, bool at_once)
{
    send->stage = STAGE_FRAGMENTS;
    send->at_once = at_once;
    stream_later_locked(send);
}

static bool answer_locked(Transfer *send, UNUSED Peer *peer, UNUSED const Cts *cts)
{
    pipeline_send_locked(send, false);
    return true;
}

/* A send ends once its last fragment has left, so the last few credits find nothing. */
static PacketOutcome handle_credit(Inlet *inlet, const void *body, size_t size)
{
    const Note *note = body;
    if (size != sizeof *note)
        return PACKET_MALFORMED;
    lock_acquire(rendezvous_lock_of(note->id), LOCK_HANDLER);
    Transfer *send = rendezvous_find_locked(inlet, note->id, STAGE_FRAGMENTS, true);
    const bool valid = !send || note->value <= send->moved;
    if (send && valid) {
        send->credited = note->value;
        stream_later_locked(send);
    }
    lock_release(rendezvous_lock_of(note->id));
    return valid ? PACKET_HANDLED : PACKET_MALFORMED;
}

static void register_packets(void)
{
    packet_register(PACKET_FRAGMENT, handle_fragment);
    packet_register(PACKET_CREDIT, handle_credit);
}

const Scheme pipeline_scheme = {begin, answer_locked, register_packets};
