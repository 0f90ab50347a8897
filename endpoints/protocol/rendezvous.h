/* What follows the match of a request to send (RTS). The receiver picks the first scheme that suits, and if
 * the sender has a part in it, names it in a clear to send (CTS). A FIN tells a sender that its buffer is
 * free.
 *
 *   with the RTS   FIN
 *   staged         CTS; FRAGMENTs, or if the sender does not answer in time, as the next
 *   copy           the receiver reads the sender's memory; FIN
 *                  or, if it is long: CTS; each side copies half, and the sender says PUSHED; FIN
 *   read           the receiver's network card reads the sender's memory; FIN
 *   bulk           CTS; the transport sends straight into the posted buffer
 *   pipeline       CTS; FRAGMENTs, each answered by a CREDIT
 *
 * A transfer that waits for a packet is in the table of its endpoint, whose lock guards its stage. Long
 * copies are continuations, and so run with no lock held. */
#pragma once

#include "endpoints/protocol/copy_choice.h"
#include "endpoints/protocol/envelope.h"

typedef enum { STAGE_ANNOUNCED, STAGE_PUSHING, STAGE_SHARING, STAGE_BULK, STAGE_FRAGMENTS } Stage;
typedef enum { SCHEME_STAGED, SCHEME_COPY, SCHEME_READ, SCHEME_BULK, SCHEME_PIPELINE, SCHEMES } SchemeKind;

typedef struct {
    uint64_t send_id, receive_id;
    uint64_t size;    /* that the receive has room for */
    uint64_t address; /* the scheme's */
    uint32_t scheme;
    uint32_t word; /* the shared word that holds an offer */
} Cts;

/* The body of FRAGMENT (an offset, then the bytes), CREDIT (the bytes received so far), and FIN and PUSHED (a
 * Result). */
typedef struct {
    uint64_t id, value;
    uint64_t wants_credit; /* it makes this as long as an Envelope, which keeps a fragment's bytes aligned */
} Note;

typedef struct {
    /* At the receiver, with locks held up to LOCK_MATCHER. Returns false, having done nothing, if it does not
     * suit. The transfer's `remote_address` is 0 unless both buffers are contiguous. */
    bool (*begin)(Transfer *receive, Peer *peer);
    /* At the sender, with its table locked. Returns false for a malformed CTS. */
    bool (*answer_locked)(Transfer *send, Peer *peer, const Cts *cts);
    void (*register_packets)(void); /* may be NULL */
} Scheme;

extern const Scheme staged_scheme, copy_scheme, read_scheme, bulk_scheme, pipeline_scheme;

void rendezvous_start(void);

/* Gives a receive its message. If locks are held, the caller resumes deferred operations later. */
void rendezvous_begin(Transfer *receive, Inlet *inlet, const Rts *rts, const void *payload, unsigned answer);

void rendezvous_withdraw(Transfer *send);

/* Gives a transfer an id by which packets find it. Its low half is unique in the process too. The first fails
 * only without memory. */
bool rendezvous_register(Transfer *transfer, Stage stage);
void rendezvous_register_or_wait(Transfer *transfer, Stage stage);
void rendezvous_forget(Transfer *transfer);

/* For schemes. The lock of the table that holds an id. */
Lock *rendezvous_lock_of(uint64_t id);

/* The transfer that a packet names, if it is that peer's and in that stage. */
Transfer *rendezvous_find_locked(Inlet *inlet, uint64_t id, Stage stage, bool sending);

void rendezvous_send_note(Channel *channel, unsigned type, uint64_t id, uint64_t value);
void rendezvous_send_cts(const Transfer *receive, SchemeKind scheme, uint64_t address);

/* An offer is a receive's id in a shared word of its endpoint. Whichever side first takes it out does the
 * work. */
static inline bool rendezvous_make_offer(_Atomic uint64_t *word, uint64_t id)
{
    return !atomic_load_explicit(word, memory_order_relaxed) &&
           atomic_compare_exchange_strong(word, &(uint64_t){0}, id);
}

static inline bool rendezvous_take_offer(_Atomic uint64_t *word, uint64_t id)
{
    return atomic_compare_exchange_strong(word, &id, 0);
}

/* For the sender, on a node. */
static inline bool rendezvous_claim_offer(const Peer *peer, const Cts *cts)
{
    _Atomic uint64_t *words = peer->transport->shared_words(peer, cts->receive_id % ENDPOINTS_MAX);
    return rendezvous_take_offer(&words[cts->word % SHARED_WORDS], cts->receive_id);
}

/* For the sender, on a network: registers a contiguous buffer if it is to be read, and completes the RTS. */
void read_scheme_offer(Transfer *send, const Peer *peer, Rts *rts);

/* Ends a receive that has read the sender's buffer, or leaves it to the pipeline if the read was refused. */
Continuation copy_conclude;

/* What the staged scheme takes from the others. With `at_once` the sender waits for no credit unless it is
 * short of memory. pipeline_leave is for each of a receive's `copiers`. */
Continuation copy_read_all;
void pipeline_send_locked(Transfer *send, bool at_once);
void pipeline_leave(Transfer *receive);

/* Ends a transfer that is in no table. */
void rendezvous_finish(Transfer *transfer, Result result);

/* For tests, which start again. */
void rendezvous_clear(unsigned endpoint);
