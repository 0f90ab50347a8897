/* Fences, which order one channel behind another of the same sender. A fence names only packets that were
 * sent before it, so fences cannot wait for each other in a circle. */
#include "endpoints/protocol/route.h"

typedef struct {
    uint64_t channel, packets;
} Fence;

Result fence_send_locked(Channel *channel, const Channel *other, uint64_t packets)
{
    Fence *fence = channel_reserve_locked(channel, PACKET_FENCE, sizeof *fence, PACKET_NOW);
    if (!fence)
        return channel_failure_locked(channel);
    *fence = (Fence){other->id, packets};
    channel_commit_locked(channel, PACKET_NOW);
    return RESULT_OK;
}

static PacketOutcome handle_fence(Inlet *inlet, const void *body, size_t size)
{
    const Fence *fence = body;
    if (size != sizeof *fence || fence->channel >= ENDPOINTS_MAX || fence->channel == inlet->id)
        return PACKET_MALFORMED;
    const Inlet *other = peer_inlets[inlet->peer];
    while (other && other->id != fence->channel)
        other = other->next;
    if (other && atomic_load_explicit(&other->delivered, memory_order_acquire) >= fence->packets)
        return PACKET_HANDLED;
    progress_note_feeder(inlet_endpoint(inlet), other ? inlet_endpoint(other) : 0);
    return PACKET_LATER;
}

void fences_start(void)
{
    packet_register(PACKET_FENCE, handle_fence);
}
