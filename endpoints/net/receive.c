/* Arriving frames: checks them, puts them in order and delivers their packets. The endpoint's lock is held
 * throughout. Nothing in a frame is believed before its secret, and nothing is used unchecked after it. */
#include "endpoints/base/memory.h"
#include "endpoints/net/port.h"
#include "endpoints/net/service.h"

#include <stdio.h>

/* A port of a peer that sends to this port. */
typedef struct {
    int peer;
    Contact *contact; /* NULL until its card is known */
    uint32_t expected;
    Map early; /* frames that overtook others, by sequence number */
} Source;

typedef struct {
    size_t size;
    uint64_t packets[];
} EarlyFrame;

static _Atomic uint64_t rejected;

uint64_t net_rejected_frames(void)
{
    return atomic_load_explicit(&rejected, memory_order_relaxed);
}

static COLD bool reject(void)
{
    atomic_fetch_add_explicit(&rejected, 1, memory_order_relaxed);
    return false;
}

/* A sender that knows the secret is part of the job, and may now be waiting in vain: say so, once. */
static COLD bool reject_aloud(int peer, const char *what)
{
    static atomic_flag said = ATOMIC_FLAG_INIT;
    if (!atomic_flag_test_and_set(&said))
        fprintf(stderr, "strand: rank %d dropped %s from rank %d\n", peer_self, what, peer_name(peer).rank);
    return reject();
}

static void deliver_packets_locked(Endpoint *endpoint, int from, const char *packets, size_t size)
{
    Port *port = &ports[endpoint_index(endpoint)];
    while (size) {
        const PacketHeader header = *(const PacketHeader *)packets;
        const size_t room = sizeof header + size_round_up(header.size, FRAME_ALIGNMENT);
        if (room < size)
            port_answering = port;
        if (UNLIKELY(
                room > size || header.size > PACKET_MAX || header.type >= PACKET_TYPES ||
                !packet_deliver_locked(endpoint, from, header.type, packets + sizeof header, header.size))) {
            reject_aloud(from, "a malformed packet");
            break;
        }
        packets += room;
        size -= room;
    }
    if (port_answering) {
        port_answering = NULL;
        batches_flush(port);
    }
}

static Source *source_get_locked(Port *port, int peer, unsigned remote)
{
    const uint64_t key = port_pair_key(peer, remote);
    Source *source = map_find(&port->sources, key);
    if (UNLIKELY(!source)) {
        source = memory_lines_or_wait(sizeof *source);
        source->peer = peer;
        map_put_or_wait(&port->sources, key, source);
    }
    if (UNLIKELY(!source->contact))
        source->contact = contact_find(peer);
    if (LIKELY(source->contact)) {
        contact_need(source->contact);
        contact_hear(source->contact);
    }
    return source;
}

/* The frame is copied so that its buffer can be posted again: the missing one may need it. */
static void keep_early_locked(Source *source, uint32_t sequence, const void *packets, size_t size)
{
    if (sequence - source->expected >= FRAME_WINDOW || map_find(&source->early, sequence)) {
        reject_aloud(source->peer, "a frame that was out of sequence");
        return;
    }
    EarlyFrame *frame = memory_alloc_or_wait(sizeof *frame + size);
    frame->size = size;
    memcpy(frame->packets, packets, size);
    map_put_or_wait(&source->early, sequence, frame);
}

static bool receive_packets_locked(Source *source, Endpoint *endpoint, uint32_t sequence, const void *packets,
                                   size_t size)
{
    if (UNLIKELY(sequence != source->expected)) {
        keep_early_locked(source, sequence, packets, size);
        return false;
    }
    deliver_packets_locked(endpoint, source->peer, packets, size);
    source->expected++;
    for (EarlyFrame *frame; source->early.count && (frame = map_remove(&source->early, source->expected));) {
        deliver_packets_locked(endpoint, source->peer, (const char *)frame->packets, frame->size);
        source->expected++;
        free(frame);
    }
    return true;
}

/* Packets of a process that shares memory with this one may hold addresses, and never take the network. */
static bool is_neighbour(int number)
{
    const Peer *peer = atomic_load_explicit(&peers_reached[number], memory_order_acquire);
    return number == peer_self || (peer && peer->local);
}

bool frame_receive_locked(Port *port, Endpoint *endpoint, const void *bytes, size_t size)
{
    const FrameHeader *header = bytes;
    if (UNLIKELY(size < sizeof *header || header->secret != network.card.secret))
        return reject();
    const int peer = peer_number((ProcessName){header->job, header->rank});
    if (UNLIKELY(peer < 0 || header->port >= ENDPOINTS_MAX))
        return reject();
    size -= sizeof *header;
    if (LIKELY(header->kind == FRAME_PACKETS && size % FRAME_ALIGNMENT == 0 && !is_neighbour(peer))) {
        Source *source = source_get_locked(port, peer, header->port);
        return receive_packets_locked(source, endpoint, header->sequence, header + 1, size);
    }
    if (header->kind != FRAME_CONTROL || size != sizeof(Control) ||
        !contact_receive_control(port, peer, (const Control *)(header + 1)))
        reject_aloud(peer, "a malformed frame");
    return false;
}

void sources_free(Port *port)
{
    for (uint32_t i = 0; i < port->sources.capacity; i++) {
        Source *source = port->sources.slots[i].value;
        if (!source)
            continue;
        for (uint32_t j = 0; j < source->early.capacity; j++)
            free(source->early.slots[j].value);
        map_clear(&source->early);
        free(source);
    }
    map_clear(&port->sources);
}
