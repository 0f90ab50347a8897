/* Starts sends: eagerly, or by a request to send that rendezvous.c follows up. Any thread may enter. */
#include "endpoints/protocol/send.h"

#include "endpoints/base/clock.h"
#include "endpoints/base/memory.h"
#include "endpoints/base/settings.h"
#include "endpoints/progress/underway.h"
#include "endpoints/protocol/contention.h"
#include "endpoints/protocol/rendezvous.h"
#include "endpoints/protocol/route.h"

/* A thread that only sends has to hear of flow control, and to keep draining its own rings. */
enum { SENDS_BETWEEN_POLLS = 256, REFUSED_POLL_NANOSECONDS = 50000 };

/* Withholding less would save the receiver little beside the envelope, and cost a round trip. */
enum { NEVER_WITHHELD_BYTES = 256 };

/* A poll may bring word that the receiver has caught up. In a burst of nonblocking sends not each needs one.
 */
static bool is_poll_due_after_refusal(unsigned flags)
{
    static THREAD_LOCAL uint64_t due;
    const uint64_t now = clock_nanoseconds();
    if (flags & SEND_BATCH && now < due)
        return false;
    due = now + REFUSED_POLL_NANOSECONDS;
    return true;
}

static bool is_eager_size(int peer, size_t size)
{
    if (size <= eager_bytes_on_node())
        return true;
    const Peer *found = size <= (size_t)setting_eager_bytes ? peer_find(peer) : NULL;
    return found && !found->transport->can_copy;
}

/* Whether the receiver is too far behind to be sent payloads that it has not asked for. */
static ALWAYS_INLINE bool backed_up_locked(Channel *channel)
{
    return channel_congested_locked(channel) ||
           atomic_load_explicit(&channel->throttled, memory_order_relaxed) > 0;
}

/* Sends an Envelope or an Rts, stamped here, and `size` bytes of the buffer. RESULT_RETRY if there is no room
 * for those. Only a thread's own channel is sure to be flushed by its next poll. */
static ALWAYS_INLINE Result emit_locked(Departure departure, unsigned type, Envelope *header,
                                        size_t header_size, const Buffer *buffer, size_t size, unsigned flags)
{
    Channel *channel = departure.channel;
    char *body = channel_reserve_locked(channel, type, header_size + size, PACKET_OPTIONAL);
    if (UNLIKELY(!body))
        return header_size + size > PACKET_SMALL && !channel->closed ? RESULT_RETRY
                                                                     : channel_failure_locked(channel);
    header->stamp = route_stamp_locked(departure);
    memcpy(body, header, header_size);
    channel_fill_locked(channel, body + header_size, buffer, 0, size);
    const bool batch = flags & SEND_BATCH && channel->endpoint == thread_endpoint;
    channel_commit_locked(channel,
                          (batch ? PACKET_BATCH : PACKET_NOW) | (type == PACKET_RTS ? PACKET_AWAITED : 0));
    counter_add(&channel->messages, 1);
    counter_add(&channel->bytes, buffer->size);
    return RESULT_OK;
}

static ALWAYS_INLINE Result depart(Context *context, int to, int tag, Departure *departure)
{
    Peer *peer = peer_find(to);
    Channel *own = LIKELY(peer) ? channel_of(peer, endpoint_of_thread()) : NULL;
    if (UNLIKELY(!own))
        return peer ? RESULT_NO_MEMORY : RESULT_FAILED;
    return route_enter(context, own, tag, departure);
}

static ALWAYS_INLINE void leave(Channel *channel, const Context *context, int tag)
{
    lock_release(&channel->lock);
    if (UNLIKELY(channel->endpoint != thread_endpoint))
        contention_note(context, CONTENTION_SENDING, tag);
}

static NOINLINE Result send_by_transport(Context *context, int peer, int source, int tag,
                                         const Buffer *buffer, unsigned flags)
{
    Departure departure;
    Result result = depart(context, peer, tag, &departure);
    if (UNLIKELY(result != RESULT_OK))
        return result;
    Channel *channel = departure.channel;
    Envelope envelope = {context->id, source, tag, 0};
    result =
        !(flags & SEND_DESPITE_BACKLOG) && backed_up_locked(channel)
            ? RESULT_RETRY
            : emit_locked(departure, PACKET_EAGER, &envelope, sizeof envelope, buffer, buffer->size, flags);
    const uint64_t sent = atomic_load_explicit(&channel->messages, memory_order_relaxed);
    const bool poll_due = sent - channel->messages_when_polled >= SENDS_BETWEEN_POLLS;
    if (poll_due)
        channel->messages_when_polled = sent;
    leave(channel, context, tag);
    if (poll_due || (result == RESULT_RETRY && is_poll_due_after_refusal(flags)))
        progress_drain_for_sender();
    return result;
}

void send_attend_and_leave(ShmWriter *writer)
{
    shm_attend(writer);
    lock_release(&writer->channel.lock);
}

Result transfer_send_eagerly(Context *context, int peer, int source, int tag, const Buffer *buffer,
                             unsigned flags)
{
    if ((flags & SEND_SYNCHRONOUS) || !is_eager_size(peer, buffer->size))
        return RESULT_RETRY;
    ShmWriter *writer = buffer->size <= SEND_QUICK_BYTES && !buffer->layout ? send_own_ring(peer) : NULL;
    const QuickSend sent =
        writer ? send_quickly(writer, lock_hold_needed(), context, &source, tag, buffer->base, buffer->size)
               : QUICK_REFUSED;
    if (UNLIKELY(sent == QUICK_TO_ATTEND))
        send_attend_and_leave(writer);
    return sent != QUICK_REFUSED ? RESULT_OK : send_by_transport(context, peer, source, tag, buffer, flags);
}

static Result emit_rts(Transfer *send, unsigned flags)
{
    const Buffer buffer = send->operation.buffer;
    Context *context = send->context;
    const int tag = send->tag;
    Departure departure;
    const unsigned endpoint = send->operation.topic;
    Result result = depart(context, send->operation.peer, tag, &departure);
    if (result != RESULT_OK)
        return result;
    Channel *channel = departure.channel;
    send->channel = channel;
    Rts rts = {.envelope = {context->id, send->source, tag, 0}, .size = buffer.size, .id = send->id};
    if (!buffer.layout)
        rts.address = channel->peer->local ? (uintptr_t)buffer.base : 1;
    rts.with_payload =
        is_eager_size(send->operation.peer, buffer.size) &&
        (buffer.size <= NEVER_WITHHELD_BYTES || flags & SEND_WITH_PAYLOAD || !backed_up_locked(channel));
    if (rts.address && !rts.with_payload && !channel->peer->local)
        read_scheme_offer(send, channel->peer, &rts);
    while ((result = emit_locked(departure, PACKET_RTS, &rts.envelope, sizeof rts, &buffer,
                                 rts_payload_size(&rts), flags)) == RESULT_RETRY)
        rts.with_payload = false;
    underway_note_carrier(endpoint, channel->endpoint);
    leave(channel, context, tag);
    return result;
}

Result transfer_send(Transfer *transfer, Context *context, int peer, int source, int tag, Buffer buffer,
                     unsigned flags)
{
    Operation *operation = &transfer->operation;
    if (!(flags & SEND_STARTED))
        operation_start(operation);
    operation->peer = peer;
    operation->status = (Matched){source, tag, 0};
    operation->buffer = buffer;
    transfer->context = context;
    transfer->source = source;
    transfer->tag = tag;
    transfer->sending = true;
    transfer->unshared = flags & SEND_BUSY;
    Result result = transfer_send_eagerly(context, peer, source, tag, &buffer, flags);
    /* Its poll may have brought word that the receiver has caught up. */
    if (result == RESULT_RETRY && is_eager_size(peer, buffer.size))
        result = transfer_send_eagerly(context, peer, source, tag, &buffer, flags);
    if (result == RESULT_OK)
        operation_set_done(operation);
    if (result != RESULT_RETRY)
        return result;
    if (!rendezvous_register(transfer, STAGE_ANNOUNCED))
        return RESULT_NO_MEMORY;
    if ((result = emit_rts(transfer, flags)) != RESULT_OK)
        rendezvous_forget(transfer);
    return result;
}

void transfer_send_or_wait(Transfer *transfer, Context *context, int peer, int source, int tag, Buffer buffer,
                           unsigned flags)
{
    Result result;
    for (unsigned attempts = 0;
         (result = transfer_send(transfer, context, peer, source, tag, buffer, flags)) == RESULT_NO_MEMORY;)
        memory_wait(&attempts);
    if (result == RESULT_FAILED) /* its peer would wait for ever */
        peer_give_up();
    if (result != RESULT_OK)
        operation_finish(&transfer->operation, result);
}
