#include "endpoints/rendezvous.h"

#include "endpoints/arrival.h"
#include "endpoints/base/memory.h"
#include "endpoints/channel.h"
#include "endpoints/net/net.h"
#include "endpoints/settings.h"
#include "endpoints/shm/segment.h"

enum { FRAGMENTS_IN_FLIGHT = 8, PAGE = 4096 };

typedef enum {
    STAGE_OFFERED,
    STAGE_STREAMING_OUT,
    STAGE_STREAMING_IN,
    STAGE_SHARING, /* a receive, while the sender copies its half */
    STAGE_BULK
} Stage;

typedef struct {
    uint64_t send_id, receive_id;
    uint64_t size; /* that the receive has room for */
    uint64_t address,
        offset; /* for a shared copy: the receive's buffer, and where the sender's half starts */
    uint32_t endpoint;
    uint32_t stage; /* the receive's */
} Accept;

/* The body of FRAGMENT (an offset, then the bytes), CREDIT (the bytes received so far), and FINISH and
 * PUSHED (a Result). */
typedef struct {
    uint64_t id, value;
    uint64_t unused; /* as long as an Envelope, which keeps a fragment's bytes aligned */
} Note;

static void send_note(int peer, unsigned endpoint, unsigned type, uint64_t id, uint64_t value)
{
    packet_reply(peer, endpoint, type, &(Note){id, value, 0}, sizeof(Note), NULL, 0, 0);
}

void rendezvous_finish_send(int peer, unsigned endpoint, uint64_t id, Result result)
{
    send_note(peer, endpoint, PACKET_FINISH, id, result);
}

/* The low half of an id is a bulk tag, so it is unique among those pending too. */
static bool register_locked(Endpoint *endpoint, Transfer *transfer, Stage stage)
{
    do
        transfer->id = ++endpoint->last_id;
    while (map_find(&endpoint->transfers, (uint32_t)transfer->id));
    transfer->stage = (uint8_t)stage;
    transfer->endpoint = (uint8_t)endpoint->index;
    transfer->moved = transfer->credited = 0;
    return map_put(&endpoint->transfers, (uint32_t)transfer->id, transfer);
}

static void unregister_locked(Endpoint *endpoint, const Transfer *transfer)
{
    map_remove(&endpoint->transfers, (uint32_t)transfer->id);
}

static Transfer *find_locked(const Endpoint *endpoint, int peer, uint64_t id, Stage stage)
{
    Transfer *transfer = map_find(&endpoint->transfers, (uint32_t)id);
    return transfer && transfer->id == id && transfer->peer == peer && transfer->stage == stage ? transfer
                                                                                                : NULL;
}

Result rendezvous_register_send(Endpoint *endpoint, Transfer *send)
{
    lock_acquire(&endpoint->lock, LOCK_ENDPOINT);
    const bool registered = register_locked(endpoint, send, STAGE_OFFERED);
    lock_release(&endpoint->lock);
    return registered ? RESULT_OK : RESULT_NO_MEMORY;
}

void rendezvous_forget_send(Endpoint *endpoint, Transfer *send)
{
    lock_acquire(&endpoint->lock, LOCK_ENDPOINT);
    unregister_locked(endpoint, send);
    lock_release(&endpoint->lock);
}

void rendezvous_withdraw(Transfer *send)
{
    Endpoint *endpoint = &endpoints[send->endpoint];
    lock_acquire(&endpoint->lock, LOCK_ENDPOINT);
    if (find_locked(endpoint, send->peer, send->id, STAGE_OFFERED)) {
        const Offer offer = {.envelope = {send->context->id, send->source, send->tag, 0},
                             .id = send->id,
                             .endpoint = endpoint->index};
        packet_reply(send->peer, context_key(send->context, send->tag), PACKET_WITHDRAW, &offer, sizeof offer,
                     NULL, 0, 0);
    }
    lock_release(&endpoint->lock);
}

static void finish_locked(Endpoint *endpoint, void *argument)
{
    Transfer *transfer = argument;
    unregister_locked(endpoint, transfer);
    if (transfer->sending)
        completion_finish(&transfer->completion, RESULT_OK);
    else
        receive_finish(transfer);
}

/* The receiver's side. */

static void send_accept_locked(Endpoint *endpoint, Transfer *receive, const Offer *offer, Stage stage,
                               size_t offset)
{
    for (unsigned attempts = 0; !register_locked(endpoint, receive, stage);)
        memory_wait(&attempts);
    const Accept accept = {.send_id = offer->id,
                           .receive_id = receive->id,
                           .size = receive->matched.size,
                           .address = stage == STAGE_SHARING ? (uintptr_t)receive->buffer.base : 0,
                           .offset = offset,
                           .endpoint = endpoint->index,
                           .stage = stage};
    if (stage == STAGE_SHARING)
        atomic_store(&arena_self.header->unclaimed[endpoint->index], receive->id);
    if (stage == STAGE_BULK)
        net_bulk_receive_locked(endpoint, peer_get(receive->peer), (uint32_t)receive->id,
                                receive->buffer.base, receive->matched.size, finish_locked, receive);
    packet_reply(receive->peer, offer->endpoint, PACKET_ACCEPT, &accept, sizeof accept, NULL, 0, 0);
}

static void read_across(const Transfer *receive, uint64_t address, size_t from, size_t to)
{
    if (peer_read(peer_get(receive->peer), (char *)receive->buffer.base + from, address + from, to - from) !=
        RESULT_OK)
        result_fatal("%s; it has ended, or a buffer is shorter than its count says", result_cause());
}

static bool claim_second_half(ArenaHeader *receiver, unsigned endpoint, uint64_t receive_id)
{
    return atomic_compare_exchange_strong(&receiver->unclaimed[endpoint], &receive_id, 0);
}

/* Two cores copy twice as fast as one. */
static bool worth_sharing(const Peer *peer, size_t size)
{
    return size >= (size_t)setting_shared_copy_bytes && peer->number != peer_self &&
           !endpoints_config.crowded;
}

void rendezvous_accept_locked(Endpoint *endpoint, Transfer *receive, int from, const Offer *offer,
                              const void *payload)
{
    const size_t size = receive_match(receive, &offer->envelope, offer->size);
    const bool contiguous = offer->address && !receive->buffer.layout;
    Peer *peer = peer_get(from);
    receive->peer = from;
    receive->remote_id = offer->id;
    receive->remote_endpoint = (uint8_t)offer->endpoint;
    if (offer->with_payload || size == 0) {
        buffer_write(&receive->buffer, 0, size, payload);
    } else if (!contiguous || !peer_can_copy(peer)) {
        const bool bulk = contiguous && !peer->local && size > (size_t)setting_fragment_bytes &&
                          net_bulk_has_room_locked(endpoint, peer, size);
        send_accept_locked(endpoint, receive, offer, bulk ? STAGE_BULK : STAGE_STREAMING_IN, 0);
        return;
    } else if (worth_sharing(peer, size)) {
        const size_t half = size / 2 / PAGE * PAGE;
        send_accept_locked(endpoint, receive, offer, STAGE_SHARING, half);
        receive->moved = half;
        receive->remote_address = offer->address;
        read_across(receive, offer->address, 0, half);
        if (!claim_second_half(arena_self.header, endpoint->index, receive->id))
            return;
        unregister_locked(endpoint, receive);
        read_across(receive, offer->address, half, size);
    } else {
        read_across(receive, offer->address, 0, size);
    }
    rendezvous_finish_send(from, offer->endpoint, offer->id, RESULT_OK);
    receive_finish(receive);
}

static bool handle_pushed(Endpoint *endpoint, int from, const void *body, size_t size)
{
    const Note *note = body;
    Transfer *receive = size == sizeof *note ? find_locked(endpoint, from, note->id, STAGE_SHARING) : NULL;
    if (!receive)
        return false;
    if (note->value != RESULT_OK) /* the right to copy need not go both ways */
        read_across(receive, receive->remote_address, receive->moved, receive->matched.size);
    rendezvous_finish_send(from, receive->remote_endpoint, receive->remote_id, RESULT_OK);
    finish_locked(endpoint, receive);
    return true;
}

static bool handle_fragment(Endpoint *endpoint, int from, const void *body, size_t size)
{
    const Note *note = body;
    Transfer *receive =
        size > sizeof *note ? find_locked(endpoint, from, note->id, STAGE_STREAMING_IN) : NULL;
    size -= sizeof *note;
    if (!receive || note->value != receive->moved || size > receive->matched.size - receive->moved)
        return false;
    buffer_write(&receive->buffer, receive->moved, size, note + 1);
    receive->moved += size;
    if (receive->moved == receive->matched.size)
        finish_locked(endpoint, receive);
    else
        send_note(from, receive->remote_endpoint, PACKET_CREDIT, receive->remote_id, receive->moved);
    return true;
}

/* The sender's side. Its matched.size is what the receive has room for. */

static size_t window_of(const Transfer *send)
{
    Channel *channel = peer_channel(peer_get(send->peer), send->remote_endpoint);
    bool congested = true;
    if (channel) {
        lock_acquire(&channel->lock, LOCK_CHANNEL);
        channel_backed_up_locked(channel);
        congested = channel->congested;
        lock_release(&channel->lock);
    }
    return congested ? 1 : FRAGMENTS_IN_FLIGHT * (size_t)setting_fragment_bytes;
}

static void stream_locked(Endpoint *endpoint, Transfer *send)
{
    const size_t window = window_of(send);
    while (send->moved < send->matched.size && send->moved - send->credited < window) {
        const size_t size = size_min((size_t)setting_fragment_bytes, send->matched.size - send->moved);
        packet_reply(send->peer, send->remote_endpoint, PACKET_FRAGMENT,
                     &(Note){send->remote_id, send->moved, 0}, sizeof(Note), &send->buffer, send->moved,
                     size);
        send->moved += size;
    }
    if (send->moved == send->matched.size)
        finish_locked(endpoint, send);
}

static Result push_half(const Transfer *send, Peer *peer, const Accept *accept)
{
    if (!peer_can_copy(peer))
        return RESULT_UNSUPPORTED;
    return peer_write(peer, accept->address + accept->offset, (char *)send->buffer.base + accept->offset,
                      accept->size - accept->offset);
}

static bool handle_accept(Endpoint *endpoint, int from, const void *body, size_t size)
{
    const Accept *accept = body;
    Transfer *send =
        size == sizeof *accept ? find_locked(endpoint, from, accept->send_id, STAGE_OFFERED) : NULL;
    if (!send || !accept->size || accept->size > send->buffer.size || accept->offset > accept->size)
        return false;
    Peer *peer = peer_get(from);
    if (accept->endpoint >= peer->endpoint_count)
        return false;
    send->matched.size = accept->size;
    send->remote_id = accept->receive_id;
    send->remote_endpoint = (uint8_t)accept->endpoint;
    if (accept->stage == STAGE_STREAMING_IN) {
        send->stage = STAGE_STREAMING_OUT;
        stream_locked(endpoint, send);
    } else if (accept->stage == STAGE_BULK && !peer->local && !send->buffer.layout) {
        send->stage = STAGE_BULK;
        net_bulk_send_locked(endpoint, peer, accept->endpoint, (uint32_t)accept->receive_id,
                             send->buffer.base, accept->size, finish_locked, send);
    } else if (accept->stage == STAGE_SHARING && peer->local && !send->buffer.layout) {
        if (claim_second_half(peer->shm->header, accept->endpoint, accept->receive_id))
            send_note(from, accept->endpoint, PACKET_PUSHED, accept->receive_id,
                      push_half(send, peer, accept));
    } else {
        return false;
    }
    return true;
}

/* A send ends once its last fragment has left, so the last few credits find nothing. */
static bool handle_credit(Endpoint *endpoint, int from, const void *body, size_t size)
{
    const Note *note = body;
    if (size != sizeof *note)
        return false;
    Transfer *send = find_locked(endpoint, from, note->id, STAGE_STREAMING_OUT);
    if (!send)
        return true;
    if (note->value > send->moved)
        return false;
    send->credited = note->value;
    stream_locked(endpoint, send);
    return true;
}

static bool handle_finish(Endpoint *endpoint, int from, const void *body, size_t size)
{
    const Note *note = body;
    Transfer *send = size == sizeof *note ? find_locked(endpoint, from, note->id, STAGE_OFFERED) : NULL;
    if (!send)
        return false;
    unregister_locked(endpoint, send);
    completion_finish(&send->completion, note->value == RESULT_CANCELLED ? RESULT_CANCELLED : RESULT_OK);
    return true;
}

void rendezvous_start(void)
{
    packet_register(PACKET_ACCEPT, handle_accept);
    packet_register(PACKET_FRAGMENT, handle_fragment);
    packet_register(PACKET_CREDIT, handle_credit);
    packet_register(PACKET_PUSHED, handle_pushed);
    packet_register(PACKET_FINISH, handle_finish);
}
