/* The scheme in which the receiver's network card reads the sender's buffer. It needs no answer before the
 * data moves, and so nothing of a sender that computes. */
#include "endpoints/base/settings.h"
#include "endpoints/protocol/rendezvous.h"

void read_scheme_offer(Transfer *send, const Peer *peer, Rts *rts)
{
    if (!peer->transport->register_source || rts->size <= (size_t)setting_fragment_bytes)
        return;
    RemoteBuffer source;
    const Result result = peer->transport->register_source(&send->operation, &source, &send->registration);
    if (result == RESULT_OK) {
        rts->address = source.address;
        rts->key = source.key;
        rts->reader_place = send->reader_place = (uint8_t)(source.place + 1);
    } else if (result != RESULT_UNSUPPORTED) {
        rts->address = 0;
    }
}

static bool begin(Transfer *receive, Peer *peer)
{
    if (!receive->reader_place || !peer->transport->read)
        return false;
    receive->operation.continuation = copy_conclude;
    const RemoteBuffer source = {receive->remote_address, receive->remote_key, receive->reader_place - 1U};
    return peer->transport->read(&receive->operation, &source);
}

static bool answer_locked(UNUSED Transfer *send, UNUSED Peer *peer, UNUSED const Cts *cts)
{
    return false; /* it has no CTS */
}

const Scheme read_scheme = {begin, answer_locked, NULL};
