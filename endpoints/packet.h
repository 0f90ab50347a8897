/* Packets: the active messages under every protocol.
 *
 * A channel leads to one endpoint of one peer, and delivers in order. Sending never waits for the
 * receiver: what does not fit is queued. A handler runs in whichever thread polls the endpoint, with the
 * endpoint's lock held. It may send packets and take locks from LOCK_HANDLER up, but may not wait, poll,
 * start a transfer or call the user. */
#pragma once

#include "endpoints/base/buffer.h"
#include "endpoints/peer.h"

enum { PACKET_MAX = 65536 - 256 }; /* the largest body */

typedef enum {
    PACKET_EAGER = 1,
    PACKET_OFFER,
    PACKET_ACCEPT,
    PACKET_FRAGMENT,
    PACKET_CREDIT,
    PACKET_PUSHED,
    PACKET_FINISH,
    PACKET_WITHDRAW,
    PACKET_THROTTLE,
    PACKET_FIRST_RMA = 16, /* 16 types for one-sided communication */
    PACKET_FIRST_NET = 32, /* 8 types for the network layer */
    PACKET_TYPES = 40
} PacketType;

typedef enum {
    PACKET_NOW = 0,
    PACKET_BATCH = 1, /* a network may hold it for company until the next poll or the helper's timer */
    PACKET_URGENT = 2 /* must be handled even if the peer is outside the library; it has a helper thread */
} PacketFlags;

/* `from` is a peer's number. `body` is aligned to 8 bytes and lasts until the handler returns. It may
 * have come from a network: the handler checks all of it, and returns false to reject it. */
typedef bool PacketHandler(Endpoint *endpoint, int from, const void *body, size_t size);

/* Call before any peer can send that type. */
void packet_register(unsigned type, PacketHandler *handler);

/* The channel to endpoint `key` modulo the peer's number of endpoints. NULL without memory. */
Channel *peer_channel(Peer *peer, uint32_t key);

/* Sends `header` followed by `size` bytes of `payload` from `offset`; `payload` may be NULL if `size` is 0.
 * Both are copied before it returns. Fails only with RESULT_NO_MEMORY. */
Result packet_send(Channel *channel, unsigned type, const void *header, size_t header_size,
                   const Buffer *payload, size_t offset, size_t size, unsigned flags);

/* The same for handlers, which have nobody to report to: it waits for memory. */
void packet_reply(int to, uint32_t key, unsigned type, const void *header, size_t header_size,
                  const Buffer *payload, size_t offset, size_t size);

/* The endpoint of this process that has to be polled for the channel's packets to leave. */
EndpointSet channel_endpoint(const Channel *channel);

/* For transports: runs the handler. Returns false if the packet is rejected. */
bool packet_deliver_locked(Endpoint *endpoint, int from, unsigned type, const void *body, size_t size);

unsigned endpoint_index(const Endpoint *endpoint);
