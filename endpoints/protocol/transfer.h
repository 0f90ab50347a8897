/* Matched messages: sends, receives and probes on bare envelopes. Any thread may call anything here, with no
 * lock held above LOCK_OUTER. Sends and receives only start things; progress/wait.h waits for them. */
#pragma once

#include "endpoints/progress/wait.h"
#include "endpoints/transport/peer.h"

enum { MATCH_ANY_SOURCE = -1, MATCH_ANY_TAG = -2 };

typedef enum {
    CONTEXT_ORDERED,  /* a sender's messages keep their order across tags */
    CONTEXT_UNORDERED /* only within a tag */
} ContextKind;

/* A space of messages. All its processes give it the same id and kind. */
typedef struct {
    uint64_t id;
    bool ordered;
    bool of_program;               /* set by its opener if the program chooses its tags: see contention.h */
    _Atomic uint16_t sender;       /* see route.h */
    struct Routes *_Atomic routes; /* once a second endpoint has sent */
} Context;

/* An id that no other call in any process returns. The next CONTEXT_ID_SPAN - 1 ids are the caller's too.
 * Ids below CONTEXT_ID_FIXED are never returned. */
enum { CONTEXT_ID_SPAN = 4, CONTEXT_ID_FIXED = 64 };
uint64_t context_new_id(void);

/* Takes no memory and cannot fail. Messages may arrive before it. */
void context_open(Context *context, uint64_t id, ContextKind kind);

/* No receive is pending. Call with no lock held. */
void context_close(Context *context);

/* For one that has only sent. Its receiver may be another context of this process, with the same id. */
void context_close_sending(Context *context);

/* For conditions that belong with a context, the same in all its processes. */
static inline Topic context_topic(const Context *context)
{
    return topic_of_key(context->id / CONTEXT_ID_SPAN);
}

/* A send or a receive. Its memory needs no initialisation. It ends with RESULT_OK, _TRUNCATED, _CANCELLED,
 * _UNREACHABLE or _COPY_FAILED. */
typedef struct Transfer {
    Operation operation;

    /* The rest is this layer's. */
    uint64_t posted; /* a receive's place in the order of posting */
    /* Of a receive that is pending: NULL once it is matched; else the one before it in its bin, unless it is
     * the first. */
    Operation *previous;
    Context *context; /* NULL for the receive of a probed message */
    int source, tag;  /* as the caller gave them */
    size_t offered;   /* the size of the message, which is more than the status has after truncation */
    bool sending;
    bool unshared; /* this side would rather that the receiver copied all */

    /* For a rendezvous. */
    uint8_t stage;
    uint8_t way, word;    /* a CopyWay, and the shared word that holds its offer */
    uint8_t reader_place; /* if a network may read the sender's buffer, its place there plus 1; else 0 */
    bool streaming, at_once, push_failed;
    _Atomic uint8_t copiers; /* the last of them ends a receive */
    size_t moved, credited;
    union {
        uint64_t offer_ends;
        uint64_t remote_key; /* these two go with `reader_place` */
        void *registration;
    };
    uint64_t id, remote_id, remote_address;
    struct Channel *_Atomic channel; /* all its packets take the same */
} Transfer;

typedef enum {
    SEND_NOW = 0,
    SEND_BATCH = 1, /* the caller will poll soon, so a network may coalesce the message with later ones */
    SEND_SYNCHRONOUS = 2, /* completes only once it is matched */
    /* The caller has started the operation, on the endpoint or for the parent that waits for it. A send that
     * leaves at once is done when the call returns, and its parent is not told. */
    SEND_STARTED = 4,
    SEND_BUSY = 8, /* the caller has a long copy of its own to make, and so will not help with this one */
    /* These two are for a payload of eager size, and a receiver that is behind. With the first the send waits
       for its match, but the payload travels. With the second it is eager all the same, so its caller has to
       bound such sends. */
    SEND_WITH_PAYLOAD = 16,
    SEND_DESPITE_BACKLOG = 32
} SendFlags;

/* `peer` is the receiver's number, and `source` what its receive has to name. If these fail, they have
 * started nothing. A receive fails only with RESULT_NO_MEMORY, and a send also if the peer cannot be reached.
 */
Result transfer_send(Transfer *transfer, Context *context, int peer, int source, int tag, Buffer buffer,
                     unsigned flags);
Result transfer_receive(Transfer *transfer, Context *context, int source, int tag, Buffer buffer);

/* transfer_receive as a child of `parent`, which may be NULL. */
Result transfer_receive_for(Operation *parent, Transfer *transfer, Context *context, int source, int tag,
                            Buffer buffer);

/* The same for data that the receiving thread goes through as soon as it has come. */
Result transfer_receive_operand(Operation *parent, Transfer *transfer, Context *context, int source, int tag,
                                Buffer buffer);

/* transfer_send for a message that can leave at once, and so needs no Transfer; else RESULT_RETRY. */
Result transfer_send_eagerly(Context *context, int peer, int source, int tag, const Buffer *buffer,
                             unsigned flags);

/* transfer_send for callers that cannot go back: it waits for memory, and ends the job if the peer cannot be
 * reached at all. */
void transfer_send_or_wait(Transfer *transfer, Context *context, int peer, int source, int tag, Buffer buffer,
                           unsigned flags);

/* Asks for a pending transfer to end with RESULT_CANCELLED. It may end normally instead. Returns true if it
 * is a receive and has been cancelled. */
bool transfer_cancel(Transfer *transfer);

/* operation_set_notifier, which also succeeds for any receive that is not matched yet. */
bool transfer_set_notifier(Transfer *transfer, Operation *notifier);

/* A message that a probe took out of matching. */
typedef struct Message Message;

/* Looks for a message without polling. If `taken` is not NULL, the message is removed and stored there.
 * Returns RESULT_OK, RESULT_NO_MEMORY, or RESULT_RETRY if there is none. In that case it starts `watch`,
 * unless that is NULL, as a transfer that ends when it is worth looking again. */
Result transfer_probe(Context *context, int source, int tag, Matched *found, Message **taken,
                      Transfer *watch);
void transfer_receive_message(Transfer *transfer, Message *message, Buffer buffer);

/* Calls `visit`, with a lock held, for messages that wait for a receive, until it returns false. */
typedef bool MessageVisitor(uint64_t context, const Matched *message, void *argument);
void transfer_visit_unexpected(MessageVisitor *visit, void *argument);

/* The same at one endpoint, so that threads do not meet. Returns false if `visit` has. */
bool transfer_visit_unexpected_at(unsigned endpoint, MessageVisitor *visit, void *argument);

/* The same at the calling thread's, from the latest back. */
void transfer_visit_latest_unexpected(MessageVisitor *visit, void *argument);

/* Parts of endpoints_start and endpoints_join. */
void protocols_start(void);
void contexts_join(uint64_t job);
