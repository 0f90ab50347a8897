/* The scheme of cross-memory copies. Two cores copy twice as fast as one, so the receiver of a long message
 * offers its second half to the sender: it puts the transfer's id in a shared word, and whoever first takes
 * that out copies the half. A sender that is outside MPI so holds nobody up. */
#include "endpoints/base/settings.h"
#include "endpoints/protocol/rendezvous.h"

enum { PAGE = 4096 };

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

static bool take_out(_Atomic uint64_t *word, uint64_t id)
{
    return atomic_compare_exchange_strong(word, &id, 0);
}

static Advance conclude(Transfer *receive, Result result)
{
    if (result == RESULT_FAILED) {
        pipeline_scheme.begin(receive, peer_get(receive->operation.peer));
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
    return conclude(receive, operation->result);
}

static Advance read_all(Operation *operation)
{
    return conclude((Transfer *)operation, copy_part((Transfer *)operation, 0, operation->status.size));
}

static Advance read_half(Operation *operation)
{
    Transfer *receive = (Transfer *)operation;
    _Atomic uint64_t *word = peer_get(operation->peer)->transport->shared_word(NULL, operation->topic);
    receive->copiers = 2;
    rendezvous_register_or_wait(receive, STAGE_SHARING);
    if (!atomic_compare_exchange_strong(word, &(uint64_t){0}, receive->id)) { /* another thread has it */
        rendezvous_forget(receive);
        return read_all(operation);
    }
    rendezvous_send_cts(receive, SCHEME_COPY, (uintptr_t)operation->buffer.base);
    operation->result = (uint8_t)copy_part(receive, 0, half_of(receive));
    const bool unclaimed = take_out(word, receive->id);
    if (unclaimed)
        receive->push_failed = true;
    return unclaimed || --receive->copiers == 0 ? conclude_shared(operation) : ADVANCE_FINISHED;
}

static bool begin(Transfer *receive, Peer *peer)
{
    if (!receive->remote_address || !peer->transport->can_copy || !peer->transport->can_copy(peer))
        return false;
    const bool worth_sharing = receive->operation.status.size >= (size_t)setting_shared_copy_bytes &&
                               peer->number != peer_self && !endpoints_config.crowded;
    receive->operation.continuation = worth_sharing ? read_half : read_all;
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
    if (transport->can_copy(peer) &&
        take_out(transport->shared_word(peer, cts->receive_id % ENDPOINTS_MAX), cts->receive_id)) {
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
