/* The scheme in which a network carries contiguous data straight between the users' buffers. */
#include "endpoints/base/settings.h"
#include "endpoints/protocol/rendezvous.h"

static Advance conclude(Operation *operation)
{
    rendezvous_forget((Transfer *)operation);
    rendezvous_finish((Transfer *)operation, operation->result);
    return ADVANCE_FINISHED;
}

static bool begin(Transfer *receive, Peer *peer)
{
    if (!receive->remote_address || receive->reader_place || !peer->transport->bulk_receive ||
        receive->operation.status.size <= (size_t)setting_fragment_bytes)
        return false;
    rendezvous_register_or_wait(receive, STAGE_BULK);
    receive->operation.continuation = conclude;
    uint32_t place;
    const bool posted = peer->transport->bulk_receive(&receive->operation, (uint32_t)receive->id, &place);
    if (posted)
        rendezvous_send_cts(receive, SCHEME_BULK, place);
    else
        rendezvous_forget(receive);
    return posted;
}

static bool answer_locked(Transfer *send, Peer *peer, const Cts *cts)
{
    if (!peer->transport->bulk_send || send->operation.buffer.layout || cts->address > UINT32_MAX)
        return false;
    send->operation.continuation = conclude;
    const bool posted =
        peer->transport->bulk_send(&send->operation, (uint32_t)cts->receive_id, (uint32_t)cts->address);
    send->stage = posted ? STAGE_BULK : STAGE_ANNOUNCED;
    return posted;
}

const Scheme bulk_scheme = {begin, answer_locked, NULL};
