/* Starts sends: eagerly, or by an offer that rendezvous.c follows up. Any thread may enter. */
#include "endpoints/send.h"

#include "endpoints/rendezvous.h"
#include "endpoints/settings.h"

/* A thread that only sends has to hear of flow control, and to keep draining its own rings. */
enum { SENDS_BETWEEN_POLLS = 256 };

/* Sends an Envelope or an Offer, stamped here, and `size` bytes of the buffer. */
static Result emit_locked(Channel *channel, Context *context, unsigned type, Envelope *header,
                          size_t header_size, const Buffer *buffer, size_t size, unsigned flags)
{
    if (!stamp_prepare_locked(context, channel))
        return RESULT_NO_MEMORY;
    char *body = channel_reserve_locked(channel, type, header_size + size);
    if (!body)
        return RESULT_NO_MEMORY;
    header->stamp = stamp_take_locked(context, channel);
    memcpy(body, header, header_size);
    channel_fill_locked(channel, body + header_size, buffer, 0, size);
    channel_commit_locked(channel, flags & SEND_BATCH ? PACKET_BATCH : PACKET_NOW);
    counter_add(&channel->messages, 1);
    counter_add(&channel->bytes, buffer->size);
    return RESULT_OK;
}

/* RESULT_RETRY if the receiver is too far behind. */
static Result send_eagerly(Channel *channel, Context *context, Envelope envelope, const Buffer *buffer,
                           unsigned flags)
{
    Result result = RESULT_RETRY;
    lock_acquire(&channel->lock, LOCK_CHANNEL);
    if (!channel_backed_up_locked(channel))
        result = emit_locked(channel, context, PACKET_EAGER, &envelope, sizeof envelope, buffer, buffer->size,
                             flags);
    const uint64_t sent = atomic_load_explicit(&channel->messages, memory_order_relaxed);
    const bool poll_due = sent - channel->messages_when_polled >= SENDS_BETWEEN_POLLS;
    if (poll_due)
        channel->messages_when_polled = sent;
    lock_release(&channel->lock);
    if (poll_due || result == RESULT_RETRY)
        progress_drain(channel->local_endpoint);
    return result;
}

static Result send_offer(Transfer *send, Channel *channel, Envelope envelope, unsigned flags)
{
    Endpoint *endpoint = endpoint_for(context_key(send->context, envelope.tag));
    const Buffer buffer = send->buffer;
    completion_init(&send->completion, endpoint_set(endpoint) | channel_endpoint(channel));
    Result result = rendezvous_register_send(endpoint, send);
    if (result != RESULT_OK)
        return result;
    Offer offer = {.envelope = envelope, .size = buffer.size, .id = send->id, .endpoint = endpoint->index};
    if (!buffer.layout)
        offer.address = channel->net ? 1 : (uintptr_t)buffer.base;
    lock_acquire(&channel->lock, LOCK_CHANNEL);
    offer.with_payload = buffer.size == 0 ||
                         (buffer.size <= (size_t)setting_eager_bytes && !channel_backed_up_locked(channel));
    result = emit_locked(channel, send->context, PACKET_OFFER, &offer.envelope, sizeof offer, &buffer,
                         message_payload_size(&offer), flags);
    lock_release(&channel->lock);
    if (result != RESULT_OK)
        rendezvous_forget_send(endpoint, send);
    return result;
}

Result transfer_send_eagerly(Context *context, int peer, int source, int tag, const Buffer *buffer,
                             unsigned flags)
{
    if ((flags & SEND_SYNCHRONOUS) || buffer->size > (size_t)setting_eager_bytes)
        return RESULT_RETRY;
    Channel *channel = peer_channel(peer_get(peer), context_key(context, tag));
    return channel ? send_eagerly(channel, context, (Envelope){context->id, source, tag, 0}, buffer, flags)
                   : RESULT_NO_MEMORY;
}

Result transfer_send(Transfer *transfer, Context *context, int peer, int source, int tag, Buffer buffer,
                     unsigned flags)
{
    Channel *channel = peer_channel(peer_get(peer), context_key(context, tag));
    if (!channel)
        return RESULT_NO_MEMORY;
    const Envelope envelope = {context->id, source, tag, 0};
    transfer->matched = (Matched){source, tag, 0};
    transfer->buffer = buffer;
    transfer->context = context;
    transfer->source = source;
    transfer->tag = tag;
    transfer->sending = true;
    transfer->peer = peer;
    if (!(flags & SEND_SYNCHRONOUS) && buffer.size <= (size_t)setting_eager_bytes) {
        Result result = send_eagerly(channel, context, envelope, &buffer, flags);
        if (result == RESULT_RETRY) /* the poll may have brought word that the receiver has caught up */
            result = send_eagerly(channel, context, envelope, &buffer, flags);
        if (result == RESULT_OK) {
            completion_init(&transfer->completion, channel_endpoint(channel));
            atomic_store_explicit(&transfer->completion.done, true, memory_order_release);
        }
        if (result != RESULT_RETRY)
            return result;
    }
    return send_offer(transfer, channel, envelope, flags);
}
