/* What the protocols ask of a transport: ordered channels of packets to other processes, and perhaps faster
 * ways for long payloads. A transport knows nothing of communicators, tags or datatypes. */
#pragma once

#include "endpoints/base/map.h"
#include "endpoints/progress/poll.h"
#include "endpoints/transport/peer.h"

/* A channel's id is its endpoint, or ENDPOINTS_MAX plus the peer's endpoint that it carries answers to. */
enum { CHANNEL_IDS = 2 * ENDPOINTS_MAX };

/* The way from one endpoint to one process, which delivers in order. It is the first member of a transport's
 * own state, and lasts until the transport stops or its peer is forgotten. */
typedef struct Channel {
    /* Guarded by the lock. */
    Lock lock;
    bool congested; /* the transport holds too much for the receiver */
    bool closed;    /* the receiver has ended */
    /* How many of the receiver's matchers hold too many unexpected messages. Written without the lock. */
    _Atomic int16_t throttled;
    uint64_t sent; /* packets */
    _Atomic uint64_t messages, bytes;
    uint64_t messages_when_polled;
    void *recent_route; /* these two are the protocol's */
    Map routes;

    /* Fixed. */
    uint16_t id, endpoint;
    Peer *peer;
    struct Channel *next; /* to the same peer */
} Channel;

/* The receiving end of a channel. One thread at a time delivers its packets, for the endpoint that serves it.
 * It is the first member of a transport's own state, and lasts as long as a channel. */
typedef struct Inlet {
    /* The delivering thread's. */
    _Atomic uint16_t endpoint;
    _Atomic uint64_t delivered; /* packets that have been handled; published with a release */
    Lock *kept;                 /* a lock that a handler keeps for the next packet */
    bool wake_due;              /* handlers have ended operations of that endpoint, and left the waking */

    /* Hints from any thread: see inlet_vote. */
    _Atomic uint16_t wanted;
    _Atomic uint32_t streak;

    /* Fixed. */
    uint16_t id; /* the channel's */
    int peer;
    const struct Transport *transport;
    struct Inlet *next; /* from the same peer */
} Inlet;

typedef enum {
    PACKET_NOW = 0,
    PACKET_BATCH =
        1, /* a network may coalesce it with later ones, until the next poll or the helper's timer */
    PACKET_URGENT = 2,   /* must be handled even if the peer is outside the library; it has a helper thread */
    PACKET_OPTIONAL = 4, /* may be refused when memory for payloads is short */
    PACKET_LAZY = 8,     /* as PACKET_BATCH, but a wait that has no need to poll does not send it off */
    PACKET_AWAITED = 16  /* a long message goes on only once the peer has read it */
} PacketFlags;

/* So much of a body is never refused as optional. */
enum { PACKET_SMALL = 504 };

enum { SHARED_WORDS = 8 };

/* The wait for one peer to have read what was sent to it. */
typedef struct {
    int peer;
    bool leaving; /* this process may exit afterwards */

    /* The transport's. */
    uint32_t answers;
    Channel *channel;
    uint64_t mark, asked_at;
} Receipt;

/* A sender's buffer that its receiver can read over a network. */
typedef struct {
    uint64_t address, key;
    uint32_t place; /* below UINT8_MAX */
} RemoteBuffer;

typedef struct Transport {
    PollSource source;

    /* This process's part of a card: printable, with no space, '=', ';' or '/'. */
    void (*describe)(char *text, size_t size);
    /* Given the peer's part. RESULT_UNSUPPORTED if the next transport has to try. */
    Result (*reach)(Peer *peer, const char *text);

    /* Zeroed but for the transport's own state, or NULL without memory. May not wait for the peer. */
    Channel *(*open)(Peer *peer, unsigned id, unsigned endpoint);
    /* Room for a packet's body, aligned to 8 bytes, or NULL; then its release. Sending never waits for the
     * receiver. The channel's lock is held across these four. */
    void *(*reserve)(Channel *channel, unsigned type, size_t size, unsigned flags);
    void (*commit)(Channel *channel, unsigned flags);
    void (*copy_in)(void *room, const void *from, size_t size); /* fills the room with a long payload */
    void (*look_for_congestion)(Channel *channel);              /* NULL if `congested` is always current */

    bool (*test_receipt)(Receipt *receipt);

    /* The steps of a stranger's end, with no lock held. Each is tried again later if it returns false.
     * `close` gives back what it can while the peer is still held, and may be NULL. After `forget` the
     * transport has nothing of the peer but its channels and inlets, which the caller frees. */
    bool (*has_ended)(Peer *peer);
    bool (*close)(Peer *peer);
    bool (*forget)(Peer *peer);

    /* The next five are NULL unless the peer shares memory with this process. */

    /* Lists the inlets of all channels that have carried a packet. Returns false if that is under way. */
    bool (*list_inlets)(unsigned endpoint);
    uint64_t (*packets_sent)(const Inlet *inlet);
    bool (*can_copy)(Peer *peer);
    /* RESULT_FAILED if the kernel denies it, where packets would still do. */
    Result (*copy)(const Peer *peer, void *here, uint64_t there, size_t size, bool writing);
    /* SHARED_WORDS for each endpoint of `owner`, which both processes can change. NULL is this process. */
    _Atomic uint64_t *(*shared_words)(const Peer *owner, unsigned endpoint);

    /* Contiguous data between the users' buffers, or NULL. The operation gives the peer, the buffer, the size
     * (in its status) and the endpoint; at the end its result is set and its continuation is deferred. The
     * receive comes first, and may be refused. It sets `place` for the send. `tag` is unique among those
     * pending in the receiving process. */
    bool (*bulk_receive)(Operation *operation, uint32_t tag, uint32_t *place);
    bool (*bulk_send)(Operation *operation, uint32_t tag, uint32_t place); /* false for a bad place */

    /* The other way for such data, or NULL: the sender registers it, and the receiver reads it. Registering
     * gives RESULT_UNSUPPORTED where the network prefers the way above, and RESULT_FAILED if neither will do.
     * A read may be refused, or end with RESULT_FAILED, where packets would still do. */
    Result (*register_source)(const Operation *operation, RemoteBuffer *source, void **registration);
    void (*deregister_source)(void *registration, uint32_t place);
    bool (*read)(Operation *operation, const RemoteBuffer *source);
} Transport;
