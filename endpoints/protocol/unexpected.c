#include "endpoints/protocol/unexpected.h"

#include "endpoints/base/checker.h"
#include "endpoints/base/memory.h"
#include "endpoints/base/settings.h"

enum { SMALL_PAYLOAD = 96, SPARES_MAX = 1024, BURST_LEAST_BYTES = 1 << 20 };

typedef struct {
    uint32_t channel;
    uint32_t throttled;
} Throttle;

/* By endpoint, and apart from its matcher, which other threads may be using. */
static struct {
    OWN_LINE_PAIR Message *_Atomic message;
} returned[ENDPOINTS_MAX];

static size_t footprint(const Rts *rts)
{
    return sizeof(Message) + size_max(rts_payload_size(rts), SMALL_PAYLOAD);
}

static void tell_sender(const Matcher *matcher, const Inlet *inlet, bool throttled)
{
    const Throttle throttle = {inlet->id, throttled};
    packet_send_or_wait(channel_of_or_wait(inlet->peer, matcher_endpoint(matcher)), PACKET_THROTTLE,
                        &throttle, sizeof throttle, NULL, 0, 0, PACKET_NOW);
}

static COLD void throttle_sender(Matcher *matcher, Inlet *inlet)
{
    if (!map_find(&matcher->throttled, (uintptr_t)inlet) && peer_has_card(inlet->peer) &&
        map_put(&matcher->throttled, (uintptr_t)inlet, inlet))
        tell_sender(matcher, inlet, true);
}

static COLD void release_senders(Matcher *matcher)
{
    for (uint32_t i = 0; i < matcher->throttled.capacity; i++)
        if (matcher->throttled.slots[i].value)
            tell_sender(matcher, matcher->throttled.slots[i].value, false);
    map_clear(&matcher->throttled);
}

void message_charge(Matcher *matcher, const Message *message)
{
    lock_assert_held(&matcher->lock);
    matcher->held += footprint(&message->rts);
    if (UNLIKELY(message->fetch == FETCH_ARRIVED))
        matcher->fetched += message->rts.size;
    if (matcher->held > matcher->peak) {
        matcher->peak = matcher->held;
        if (UNLIKELY(matcher->peak >= HEAP_KEPT_BYTES))
            memory_note_excess();
    }
    if (UNLIKELY(matcher->held > (size_t)setting_unexpected_bytes))
        throttle_sender(matcher, message->inlet);
}

void message_discharge(Matcher *matcher, const Message *message)
{
    lock_assert_held(&matcher->lock);
    matcher->held -= footprint(&message->rts);
    if (UNLIKELY(message->fetch == FETCH_ARRIVED))
        matcher->fetched -= message->rts.size;
    if (UNLIKELY(matcher->throttled.count) && matcher->held <= (size_t)setting_unexpected_bytes / 2)
        release_senders(matcher);
}

/* On cache lines of its own, since a block that another thread frees is that thread's to use again. This is
 * several times as quick as aligned_alloc. Memcheck would take a block without a pointer to its start for
 * lost. */
static Message *allocate(size_t size)
{
    char *block = memory_alloc_or_wait(size_round_up(size, CACHE_LINE) + CACHE_LINE - _Alignof(max_align_t));
    const uint8_t offset = checker == CHECKER_MEMCHECK ? 0 : -(uintptr_t)block % CACHE_LINE;
    Message *message = (Message *)(block + offset);
    message->offset = offset;
    return message;
}

Message *message_create(Matcher *matcher, Inlet *inlet, const Rts *rts, const void *payload)
{
    Message *message = matcher->spares;
    if (message && rts_payload_size(rts) <= SMALL_PAYLOAD) {
        matcher->spares = message->loose.next;
        matcher->spare_count--;
    } else {
        message = allocate(footprint(rts));
    }
    message->rts = *rts;
    message->inlet = inlet;
    message->counted = false;
    message->fetch = FETCH_NONE;
    message->payload = message->room;
    bytes_copy(message->payload, payload, rts_payload_size(rts));
    message_charge(matcher, message);
    return message;
}

void message_add_payload(Matcher *matcher, Message *message, const void *payload)
{
    void *copy = memory_alloc(message->rts.size);
    if (!copy)
        return;
    matcher->held -= footprint(&message->rts);
    message->payload = memcpy(copy, payload, message->rts.size);
    message->rts.with_payload = true;
    message->fetch = FETCH_ARRIVED;
    message_charge(matcher, message);
}

static bool could_be_spare(const Message *message)
{
    return rts_payload_size(&message->rts) <= SMALL_PAYLOAD && message->fetch != FETCH_ARRIVED;
}

static void keep_spare(Matcher *matcher, Message *message)
{
    if (!could_be_spare(message) || matcher->spare_count == SPARES_MAX) {
        message_free(message);
        return;
    }
    message->loose.next = matcher->spares;
    matcher->spares = message;
    matcher->spare_count++;
}

void message_recycle(Matcher *matcher, Message *message)
{
    message_discharge(matcher, message);
    keep_spare(matcher, message);
}

void message_return(unsigned endpoint, Message *message)
{
    if (could_be_spare(message))
        message = atomic_exchange(&returned[endpoint].message, message);
    if (message)
        message_free(message);
}

void message_adopt_returned(Matcher *matcher, unsigned endpoint)
{
    Message *message = atomic_exchange(&returned[endpoint].message, NULL);
    if (message)
        keep_spare(matcher, message);
}

static void forget_peer_locked(Matcher *matcher, int peer)
{
    for (const Inlet *inlet = peer_inlets[peer]; inlet; inlet = inlet->next)
        map_remove(&matcher->throttled, (uintptr_t)inlet);
    for (Message *message = matcher->oldest, *next; message; message = next) {
        next = matcher_next_message(matcher, message);
        if (message->inlet->peer == peer) {
            matcher_remove_message(matcher, message);
            message_recycle(matcher, message);
        }
    }
}

void unexpected_forget_peer(int peer)
{
    for (Matcher *matcher = matchers; matcher < matchers + endpoint_count; matcher++) {
        lock_acquire(&matcher->lock, LOCK_MATCHER);
        forget_peer_locked(matcher, peer);
        lock_release(&matcher->lock);
    }
}

static PacketOutcome handle_throttle(Inlet *inlet, const void *body, size_t size)
{
    const Throttle *throttle = body;
    if (size != sizeof *throttle || throttle->channel >= ENDPOINTS_MAX || !peer_has_card(inlet->peer))
        return PACKET_MALFORMED;
    Channel *channel = endpoint_table_get(&peer_get(inlet->peer)->channels, throttle->channel);
    if (channel)
        atomic_fetch_add_explicit(&channel->throttled, throttle->throttled ? 1 : -1, memory_order_relaxed);
    return channel ? PACKET_HANDLED : PACKET_MALFORMED;
}

/* Returns whether the matcher still has a peak of at least so many bytes. */
static bool note_ended_burst(Matcher *matcher, size_t least)
{
    if (matcher->peak >= least && matcher->held <= matcher->peak / 2) {
        memory_note_freed(matcher->peak - matcher->held);
        matcher->peak = matcher->held;
    }
    return matcher->peak >= least;
}

static bool give_back(size_t least_burst, size_t least_table)
{
    bool more = false;
    for (Matcher *matcher = matchers; matcher < matchers + endpoint_count; matcher++) {
        const bool entered = lock_try(&matcher->lock, LOCK_MATCHER);
        more |= !entered || note_ended_burst(matcher, least_burst);
        more |= entered && matcher_shrink(matcher, least_table);
        if (entered)
            lock_release(&matcher->lock);
    }
    return more;
}

static bool tidy(void)
{
    return give_back(BURST_LEAST_BYTES, 0);
}

static bool trim(void)
{
    return give_back(HEAP_KEPT_BYTES, MATCHER_KEPT_BYTES);
}

void unexpected_start(void)
{
    progress_add_tidier(tidy);
    progress_add_trimmer(trim);
    packet_register(PACKET_THROTTLE, handle_throttle);
}
