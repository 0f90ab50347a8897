/* The scheme of two copies through shared memory, where those are cheaper than one across.
 *
 * It needs the sender, which may be outside MPI. So the receiver only offers it: it puts the transfer's id in
 * a shared word. A sender that takes the id out sends all the fragments at once. If none does in about the
 * time that a copy would take, the receiver takes it out itself, and reads the sender's memory. */
#include "endpoints/base/clock.h"
#include "endpoints/protocol/rendezvous.h"

enum { PATIENCE_NANOSECONDS = 4000, PATIENCE_BYTES_A_NANOSECOND = 8 };

static _Atomic uint64_t *word_of(const Transfer *receive)
{
    const Transport *transport = peer_get(receive->operation.peer)->transport;
    return &transport->shared_words(NULL, receive->operation.topic)[receive->word];
}

static Advance watch_offer(Operation *operation)
{
    Transfer *receive = (Transfer *)operation;
    _Atomic uint64_t *word = word_of(receive);
    if (atomic_load_explicit(word, memory_order_relaxed) == receive->id) {
        const uint64_t now = clock_nanoseconds();
        if (now < receive->offer_ends)
            return ADVANCE_BUSY;
        if (rendezvous_take_offer(word, receive->id)) {
            rendezvous_forget(receive);
            copy_note_refusal(operation->topic, operation->status.size);
            return copy_read_all(operation);
        }
    }
    pipeline_leave(receive);
    return ADVANCE_FINISHED;
}

static bool begin(Transfer *receive, Peer *peer)
{
    if (receive->way != COPY_STAGED)
        return false;
    receive->copiers = 2;
    rendezvous_register_or_wait(receive, STAGE_FRAGMENTS);
    _Atomic uint64_t *words = peer->transport->shared_words(NULL, receive->operation.topic);
    for (unsigned word = 0; word < SHARED_WORDS; word++) {
        if (!rendezvous_make_offer(&words[word], receive->id))
            continue;
        receive->word = (uint8_t)word;
        receive->offer_ends = clock_nanoseconds() + PATIENCE_NANOSECONDS +
                              (word + 1) * receive->operation.status.size / PATIENCE_BYTES_A_NANOSECOND;
        rendezvous_send_cts(receive, SCHEME_STAGED, 0);
        operation_drive(&receive->operation, watch_offer);
        return true;
    }
    rendezvous_forget(receive);
    return false;
}

static bool answer_locked(Transfer *send, Peer *peer, const Cts *cts)
{
    if (!peer->transport->shared_words)
        return false;
    if (rendezvous_claim_offer(peer, cts))
        pipeline_send_locked(send, true);
    return true;
}

const Scheme staged_scheme = {begin, answer_locked, NULL};
