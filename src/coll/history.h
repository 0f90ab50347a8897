/* Which collectives a rank has entered on a communicator. Each form is counted apart, and a persistent
 * collective counts once, when it is made. All ranks of a correct program count alike.
 *
 * A *run* is a series of collectives of one form with the same signature. Only the start of a run is written
 * down, and the latest are kept. The *digest* is a hash of all runs of blocking collectives so far, so ranks
 * that have once differed never have the same again. */
#pragma once

#include "endpoints/base/list.h"
#include "src/coll/signature.h"
#include "src/comm/participants.h"
#include "src/core/request.h"

enum { HISTORY_RUNS = 16, HISTORY_CALL_BYTES = 40 };

typedef struct {
    _Atomic uint64_t start; /* the number of its first collective, times FORM_KINDS, plus its form */
    _Atomic Signature signature;
    _Atomic uint32_t digest;
} KeptRun;

/* The thread that enters a collective writes it, and any thread may read it. */
typedef struct {
    _Atomic Signature latest[FORM_KINDS];
    _Atomic bool mismatched; /* it has a finding */
    bool returned_errors;    /* guarded by history_lock: it was freed with MPI_ERRORS_RETURN */
    bool inter;              /* fixed */
    uint8_t rank_bits;       /* fixed: that any rank of either group fits */
    _Atomic uint64_t entered[FORM_KINDS];
    uint32_t digest; /* only for the writer; odd, or 0 at first */

    /* Fixed. */
    int rank;
    uint64_t context; /* that of collectives */

    _Atomic ConstructorCall constructor; /* the latest */
    const char *_Atomic call; /* the function behind that, or behind the latest internal collective */
    _Atomic uint64_t runs_begun;
    KeptRun *_Atomic runs; /* from the second on, a ring of HISTORY_RUNS */

    /* Guarded by history_lock. */
    ListLink link;
    Comm *comm;               /* NULL once it is destroyed */
    struct Finding *findings; /* NULL, or one for each form: see mismatch.h */
} History;

typedef struct {
    uint64_t first;
    Signature signature;
    uint32_t digest; /* 0 if there is none */
} HistoryRun;

/* A copy of what is known of one rank and one form. It may be sent to another process. */
typedef struct {
    uint64_t entered;
    int32_t rank;
    uint32_t run_count;
    HistoryRun runs[HISTORY_RUNS]; /* the latest first, with none missing between */
    char call[HISTORY_CALL_BYTES];
} Past;

/* One collective. */
typedef struct {
    Comm *comm;
    FormKind form;
    Signature signature;
    uint64_t number; /* from 1, so a rank has entered it if its count is at least that */
} HistoryEntry;

typedef struct {
    uint64_t entered[FORM_KINDS];
    Signature latest; /* of the blocking ones, or 0 */
} HistoryCounts;

/* The blocking collective in which the calling thread waits, which may be one that the library makes for a
 * window or a file. Returns false if there is none. */
bool history_entry_of_thread(HistoryEntry *entry);

/* Of a nonblocking or persistent collective. */
HistoryEntry history_entry_of_request(const Request *request);

/* For any thread at any time, whatever the level of thread support. `context` is the id of any of the
 * communicator's contexts. All is 0 if this rank has entered no collective on it, or has freed it long
 * ago. */
HistoryCounts history_counts(uint64_t context);

/* The rest is for src/coll. */

/* Makes a zeroed history known. A copy stays for a while after it is closed, since other ranks may still be
 * waiting in what this one has left. */
void history_open(History *history, Comm *comm);
void history_close(History *history);

/* The lock of a context's history. Strand's locks may be held when it is taken, and not the other way
 * round. */
void history_lock(uint64_t context);
void history_unlock(uint64_t context);
History *history_find_locked(uint64_t context);

/* A stand-in keeps findings for a communicator on which this rank has yet to enter a collective. */
History *history_find_or_stand_in_locked(uint64_t context);

/* Calls `visit` for each history, with its lock held, until it returns false. */
void histories_visit(bool (*visit)(History *history, void *argument), void *argument);

void history_read(const History *history, FormKind form, Past *past);

/* A past that knows of one collective. */
void past_of_one(Past *past, int rank, uint64_t number, Signature signature);

/* The run that a collective is in, or NULL if that is not known. */
const HistoryRun *past_find(const Past *past, uint64_t number);

static ALWAYS_INLINE uint64_t history_count(const History *history, FormKind form)
{
    return atomic_load_explicit(&history->entered[form], memory_order_relaxed);
}

static ALWAYS_INLINE Signature history_latest(const History *history, FormKind form)
{
    return atomic_load_explicit(&history->latest[form], memory_order_relaxed);
}

static ALWAYS_INLINE bool history_is_mismatched(const History *history)
{
    return atomic_load_explicit(&history->mismatched, memory_order_relaxed);
}

/* Before history_add, for a collective whose signature is not the latest. */
void history_begin_run(History *history, FormKind form, Signature signature);

static ALWAYS_INLINE void history_add(History *history, FormKind form)
{
    /* Pairs with history_read. */
    atomic_store_explicit(&history->entered[form], history_count(history, form) + 1, memory_order_release);
}

/* For a call that has done nothing, and may be repeated. */
static inline void history_take_back(History *history, FormKind form)
{
    atomic_store_explicit(&history->entered[form], history_count(history, form) - 1, memory_order_relaxed);
}
