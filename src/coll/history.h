/* Which collectives a rank has entered on a communicator. Each form is counted apart, and a persistent
 * collective counts once, when it is made. All ranks of a correct program count alike. */
#pragma once

#include "endpoints/base/list.h"
#include "src/coll/signature.h"
#include "src/core/request.h"

/* The thread that enters a collective writes it, and any thread may read it. */
typedef struct {
    _Atomic uint64_t entered[FORM_KINDS];
    _Atomic Signature latest; /* of the blocking ones */
    uint64_t context;
    ListLink link;
} History;

/* One collective. */
typedef struct {
    const Comm *comm;
    FormKind form;
    uint64_t number; /* from 1, so a rank has entered it if its count is at least that */
    Signature signature;
} HistoryEntry;

typedef struct {
    uint64_t entered[FORM_KINDS];
    Signature latest; /* of the blocking ones, or 0 */
} HistoryCounts;

/* The blocking collective in which the calling thread waits, which may be one that the library makes for a
 * window or a file. Returns false if there is none. */
bool history_entry_of_thread(HistoryEntry *entry);

/* Returns false unless the request is a nonblocking or persistent collective. */
bool history_entry_of_request(const Request *request, HistoryEntry *entry);

/* For any thread at any time, whatever the level of thread support. `context` is the id of any of the
 * communicator's contexts. All is 0 if this rank has entered no collective on it. */
HistoryCounts history_counts(uint64_t context);

/* The rest is for src/coll. */

/* Makes a zeroed history known to history_counts, until it is closed. */
void history_open(History *history, const Comm *comm);
void history_close(History *history);

static ALWAYS_INLINE uint64_t history_count(const History *history, FormKind form)
{
    return atomic_load_explicit(&history->entered[form], memory_order_relaxed);
}

static ALWAYS_INLINE void history_add(History *history, FormKind form, Signature signature)
{
    if (form == FORM_BLOCKING)
        atomic_store_explicit(&history->latest, signature, memory_order_relaxed);
    atomic_store_explicit(&history->entered[form], history_count(history, form) + 1, memory_order_relaxed);
}

/* For a call that has done nothing, and may be repeated. */
static inline void history_take_back(History *history, FormKind form)
{
    atomic_store_explicit(&history->entered[form], history_count(history, form) - 1, memory_order_relaxed);
}

/* The communicator of the blocking collective in which this thread waits, or NULL. */
extern THREAD_LOCAL const Comm *history_waiting_on;
