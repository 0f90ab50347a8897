/* Matched messages: sends, receives and probes on bare envelopes. Any thread may call anything here, with
 * no lock held above LOCK_OUTER. Sends and receives only start things; progress.h waits for them. */
#pragma once

#include "endpoints/base/buffer.h"
#include "endpoints/base/map.h"
#include "endpoints/progress.h"

enum { MATCH_ANY_SOURCE = -1, MATCH_ANY_TAG = -2 };

typedef enum {
    CONTEXT_SINGLE,   /* all tags share one endpoint */
    CONTEXT_SPREAD,   /* each tag has its endpoint, and order holds across them */
    CONTEXT_UNORDERED /* each tag has its endpoint, and order holds within a tag only */
} ContextKind;

/* A space of messages. All its processes give it the same id, base and kind. */
typedef struct {
    uint64_t id;
    uint32_t base;     /* picks the endpoint of tag 0 */
    uint32_t tag_mask; /* the bits of a tag that pick its endpoint */
    bool stamped;
    struct Merge *_Atomic merge;       /* once MATCH_ANY_TAG has been used */
    struct Numbering *_Atomic numbers; /* once a message has gone to the network */
    const void *_Atomic sole_sender;
    uint64_t sent; /* the sole sender's */
} Context;

/* An id that no other call in any process returns. The next CONTEXT_ID_SPAN - 1 ids are the caller's too.
 * Ids below CONTEXT_ID_FIXED are never returned. */
enum { CONTEXT_ID_SPAN = 4, CONTEXT_ID_FIXED = 64 };
uint64_t context_new_id(void);

/* A base on another endpoint than the last few that this process gave out. */
uint32_t context_new_base(void);

/* Takes no memory and cannot fail. Messages may arrive before it. */
void context_open(Context *context, uint64_t id, uint32_t base, ContextKind kind);

/* No receive is pending. Call with no lock held. */
void context_close(Context *context);

/* The endpoint of this process that carries a tag. */
EndpointSet context_endpoint(const Context *context, int tag);

/* What a receive or a probe found. */
typedef struct {
    int source, tag;
    size_t size; /* for a receive, the bytes that it stored */
} Matched;

/* A send or a receive. The caller owns the memory, which needs no initialisation, and leaves it and the
 * buffer alone until `completion` is done. Its result is RESULT_OK, _TRUNCATED or _CANCELLED. */
typedef struct Transfer {
    Completion completion;
    Matched matched;
    Buffer buffer;

    /* The rest is this layer's. */
    struct Transfer *next;
    uint64_t posted;  /* a receive's place in the order of posting */
    Context *context; /* NULL for the receive of a probed message */
    int source, tag;  /* as the caller gave them */
    bool sending;
    uint8_t stage, endpoint, remote_endpoint;
    int peer;
    size_t offered; /* the size of the message, which is more than matched.size after truncation */
    size_t moved, credited;
    uint64_t id, remote_id, remote_address;
} Transfer;

typedef enum {
    SEND_NOW = 0,
    SEND_BATCH = 1,      /* the caller will poll soon, so a network may hold the message for company */
    SEND_SYNCHRONOUS = 2 /* completes only once it is matched */
} SendFlags;

/* `peer` is the receiver's number, and `source` what its receive has to name. These fail only with
 * RESULT_NO_MEMORY, and have then started nothing. */
Result transfer_send(Transfer *transfer, Context *context, int peer, int source, int tag, Buffer buffer,
                     unsigned flags);
Result transfer_receive(Transfer *transfer, Context *context, int source, int tag, Buffer buffer);

/* transfer_send for a message that can leave at once, and so needs no Transfer; else RESULT_RETRY. */
Result transfer_send_eagerly(Context *context, int peer, int source, int tag, const Buffer *buffer,
                             unsigned flags);

/* Asks for a pending transfer to end with RESULT_CANCELLED. It may end normally instead. */
void transfer_cancel(Transfer *transfer);

/* A message that a probe took out of matching. */
typedef struct Message Message;

/* Looks for a message without polling. If `taken` is not NULL, the message is removed and stored there.
 * Returns RESULT_OK, RESULT_RETRY if there is none, or RESULT_NO_MEMORY. */
Result transfer_probe(Context *context, int source, int tag, Matched *found, Message **taken);
void transfer_receive_message(Transfer *transfer, Message *message, Buffer buffer);

/* Calls `visit`, with a lock held, for messages that wait for a receive, until it returns false. */
typedef bool MessageVisitor(uint64_t context, const Matched *message, void *argument);
void transfer_visit_unexpected(MessageVisitor *visit, void *argument);

/* The endpoints that have to be polled for a receive or a probe of this tag. */
EndpointSet context_endpoints_to_receive(const Context *context, int tag);

/* Part of endpoints_join. */
void contexts_join(uint64_t job);
