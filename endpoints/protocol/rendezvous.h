/* What follows the match of a request to send (RTS). The receiver picks the first scheme that suits, and if
 * the sender has a part in it, names it in a clear to send (CTS). A FIN tells a sender that its buffer is
 * free.
 *
 *   with the RTS   FIN
 *   copy           the receiver reads the sender's memory; FIN
 *                  or, if it is long: CTS; each side copies half, and the sender says PUSHED; FIN
 *   bulk           CTS; the transport sends straight into the posted buffer
 *   pipeline       CTS; FRAGMENTs, each answered by a CREDIT
 *
 * A transfer that waits for a packet is in the table of its endpoint, whose lock guards its stage. Long
 * copies are continuations, and so run with no lock held. */
#pragma once

#include "endpoints/protocol/envelope.h"

typedef enum { STAGE_ANNOUNCED, STAGE_PUSHING, STAGE_SHARING, STAGE_BULK, STAGE_FRAGMENTS } Stage;
typedef enum { SCHEME_COPY, SCHEME_BULK, SCHEME_PIPELINE, SCHEMES } SchemeKind;

typedef struct {
    uint64_t send_id, receive_id;
    uint64_t size;    /* that the receive has room for */
    uint64_t address; /* the scheme's */
    uint64_t scheme;
} Cts;

/* The body of FRAGMENT (an offset, then the bytes), CREDIT (the bytes received so far), and FIN and PUSHED (a
 * Result). */
typedef struct {
    uint64_t id, value;
    uint64_t unused; /* as long as an Envelope, which keeps a fragment's bytes aligned */
} Note;

typedef struct {
    /* At the receiver, with locks held up to LOCK_MATCHER. Returns false, having done nothing, if it does not
     * suit. The transfer's `remote_address` is 0 unless both buffers are contiguous. */
    bool (*begin)(Transfer *receive, Peer *peer);
    /* At the sender, with its table locked. Returns false for a malformed CTS. */
    bool (*answer_locked)(Transfer *send, Peer *peer, const Cts *cts);
    void (*register_packets)(void); /* may be NULL */
} Scheme;

extern const Scheme copy_scheme, bulk_scheme, pipeline_scheme;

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

/* Ends a transfer that is in no table. */
void rendezvous_finish(Transfer *transfer, Result result);

/* For tests, which start again. */
void rendezvous_clear(unsigned endpoint);
