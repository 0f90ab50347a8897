/* The scheme of cross-memory copies. Two cores copy twice as fast as one, so the receiver of a long message
 * offers its second half to the sender: it puts the transfer's id in a shared word, and whoever first takes
 * that out copies the half. A sender that is outside MPI so holds nobody up. */
#include "endpoints/base/clock.h"
#include "endpoints/protocol/rendezvous.h"

enum { PAGE = 4096 };

/* Whether the sender took the last half that this thread offered. */
static THREAD_LOCAL bool was_helped;

static size_t half_of(const Transfer *transfer)
{
    return transfer->operation.status.size / 2 / PAGE * PAGE;
}

static Result copy_part(const Transfer *transfer, size_t from, size_t to)
{
    const Peer *peer = peer_get(transfer->operation.peer);
    return peer->transport->copy(peer, (char *)transfer->operation.buffer.base + from,
                                 transfer->remote_address + from, to - from, transfer->sending);
}

/* The receiver's part. Returns the time that it took. */
static uint64_t read_first(Transfer *receive, size_t size)
{
    Operation *operation = &receive->operation;
    const uint64_t start = clock_nanoseconds();
    operation->result = (uint8_t)copy_part(receive, 0, size);
    const uint64_t took = clock_nanoseconds() - start;
    if (operation->peer != peer_self)
        copy_note_time(operation->topic, operation->status.size, false, size, took);
    return took;
}

Advance copy_conclude(Operation *operation)
{
    Transfer *receive = (Transfer *)operation;
    const Result result = operation->result;
    if (result == RESULT_FAILED) {
        receive->way = COPY_SINGLE;
        pipeline_scheme.begin(receive, peer_get(operation->peer));
        return ADVANCE_FINISHED;
    }
    rendezvous_send_note(receive->channel, PACKET_FIN, receive->remote_id, result);
    rendezvous_finish(receive, result);
    return ADVANCE_FINISHED;
}

/* The right to copy need not go both ways, so the receiver also tries a half that the sender could not write.
 */
static Advance conclude_shared(Operation *operation)
{
    Transfer *receive = (Transfer *)operation;
    rendezvous_forget(receive);
    if (operation->result == RESULT_OK && receive->push_failed)
        operation->result = (uint8_t)copy_part(receive, half_of(receive), operation->status.size);
    return copy_conclude(operation);
}

Advance copy_read_all(Operation *operation)
{
    read_first((Transfer *)operation, operation->status.size);
    return copy_conclude(operation);
}

/* A sender that helped with the last message may still be at that one. If the receiver did its half instead,
 * a stream would never get back in step. */
static bool take_half_back(_Atomic uint64_t *word, uint64_t id, uint64_t patience)
{
    for (uint64_t end = 0; was_helped && atomic_load_explicit(word, memory_order_relaxed) == id;
         cpu_relax()) {
        const uint64_t now = clock_nanoseconds();
        end = end ? end : now + patience;
        if (now >= end)
            break;
    }
    was_helped = !rendezvous_take_offer(word, id);
    return !was_helped;
}

static Advance read_half(Operation *operation)
{
    Transfer *receive = (Transfer *)operation;
    _Atomic uint64_t *word = peer_get(operation->peer)->transport->shared_words(NULL, operation->topic);
    receive->copiers = 2;
    rendezvous_register_or_wait(receive, STAGE_SHARING);
    if (!rendezvous_make_offer(word, receive->id)) { /* another transfer has it */
        rendezvous_forget(receive);
        return copy_read_all(operation);
    }
    rendezvous_send_cts(receive, SCHEME_COPY, (uintptr_t)operation->buffer.base);
    const bool unclaimed = take_half_back(word, receive->id, 2 * read_first(receive, half_of(receive)));
    if (unclaimed)
        receive->push_failed = true;
    return unclaimed || --receive->copiers == 0 ? conclude_shared(operation) : ADVANCE_FINISHED;
}

static bool begin(Transfer *receive, Peer *peer)
{
    if (!receive->remote_address || !peer->transport->can_copy || !peer->transport->can_copy(peer))
        return false;
    receive->operation.continuation = receive->way == COPY_SHARED ? read_half : copy_read_all;
    operation_defer(&receive->operation);
    return true;
}

static Advance push_half(Operation *operation)
{
    Transfer *send = (Transfer *)operation;
    const Result result = copy_part(send, half_of(send), operation->status.size);
    Channel *channel = send->channel;
    const uint64_t receive_id = send->remote_id;
    Lock *lock = rendezvous_lock_of(send->id);
    lock_acquire(lock, LOCK_HANDLER);
    send->stage = STAGE_ANNOUNCED; /* for the FIN */
    lock_release(lock);
    rendezvous_send_note(channel, PACKET_PUSHED, receive_id, result);
    return ADVANCE_FINISHED;
}

static bool answer_locked(Transfer *send, Peer *peer, const Cts *cts)
{
    const Transport *transport = peer->transport;
    if (!transport->can_copy || send->operation.buffer.layout)
        return false;
    if (!send->unshared && transport->can_copy(peer) && rendezvous_claim_offer(peer, cts)) {
        send->stage = STAGE_PUSHING;
        send->remote_address = cts->address;
        send->operation.continuation = push_half;
        operation_defer(&send->operation);
    }
    return true;
}

static PacketOutcome handle_pushed(Inlet *inlet, const void *body, size_t size)
{
    const Note *note = body;
    if (size != sizeof *note)
        return PACKET_MALFORMED;
    lock_acquire(rendezvous_lock_of(note->id), LOCK_HANDLER);
    Transfer *receive = rendezvous_find_locked(inlet, note->id, STAGE_SHARING, false);
    lock_release(rendezvous_lock_of(note->id));
    if (!receive)
        return PACKET_MALFORMED;
    receive->push_failed = note->value != RESULT_OK;
    if (--receive->copiers == 0) {
        receive->operation.continuation = conclude_shared;
        operation_defer(&receive->operation);
    }
    return PACKET_HANDLED;
}

static void register_packets(void)
{
    packet_register(PACKET_PUSHED, handle_pushed);
}

const Scheme copy_scheme = {begin, answer_locked, register_packets};
