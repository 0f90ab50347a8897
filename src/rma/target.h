/* What an origin knows of one rank of a window: how to reach it, and whether it may.
 *
 * A target is closed, awaited or ready. Opening one never waits: it notes its turn, which is the number of
 * the next post, or the position of the batch that asks for the lock. It is ready once its turn has come. A
 * lock in shared memory is taken before the target is opened. Stages change under the window's lock. */
#pragma once

#include "src/rma/channels.h"
#include "src/rma/table.h"

typedef enum {
    WAY_MAPPED,  /* loads and stores */
    WAY_COPY,    /* cross-memory copies, and packets once the kernel denies those */
    WAY_PACKETS, /* and the network's own operations, where they apply */
} Way;

enum { WORD_BYTES = sizeof(uint64_t) };

typedef enum { STAGE_CLOSED, STAGE_AWAITED, STAGE_READY } Stage;

/* What an open target waited or waits for. */
typedef enum { CLAIM_NONE, CLAIM_POST, CLAIM_SHARED, CLAIM_EXCLUSIVE } Claim;

typedef enum { FLUSH_LOCAL, FLUSH_REMOTE } FlushKind;

/* How far threads have come to share streams for ordered accumulates in this epoch (ordering.c). */
typedef enum { SHARING_NONE, SHARING_BORROWED, SHARING_MERGING, SHARING_MERGED } Sharing;

/* Of a request for an exclusive lock that waits at the target (gate.c). */
typedef enum { SUSPENSION_NONE, SUSPENSION_ASKED, SUSPENSION_DONE } Suspension;

struct Target {
    /* All that the quickest paths read. The first two are 0 unless it is mapped and ready. */
    _Atomic uint64_t word_starts;  /* how many offsets a word can start at */
    _Atomic uint64_t atomic_limit; /* its size, after target_go_unguarded */
    char *base;                    /* here with WAY_MAPPED, there with WAY_COPY */
    int64_t disp_unit;
    _Atomic bool flush_is_fence; /* it is locked, and operations end before they return */
    _Atomic bool active;         /* it serves batches: it has a helper thread, and the epoch is not passive */

    /* Fixed. */
    Way way;
    int rank;
    int64_t size;
    Win *win;
    Peer *peer;
    Control *control; /* NULL unless it is a neighbour */
    Target *next;

    /* Written under the window's lock. */
    _Atomic Stage stage;
    _Atomic Claim claim;
    _Atomic uint64_t turn;
    Target *next_admitted;
    uint64_t starts; /* that have claimed a post */

    Suspension suspension; /* guarded by the gate's lock */

    _Atomic uint64_t posts;   /* that have arrived */
    _Atomic bool locking;     /* MPI_Win_lock has not returned, so no flush has anything to wait for */
    _Atomic bool outstanding; /* see outstanding.h */
    _Atomic bool native_asked;
    NetTarget *_Atomic native;
    _Atomic unsigned home;              /* the number of the home stream plus one, once it is chosen */
    struct Stream *_Atomic all_streams; /* any thread may walk it */
    _Atomic Sharing sharing;
    StreamTable streams;
};

Target *target_make(Win *win, int rank);

/* It waits for memory if it has to, so handlers may call it too. */
static ALWAYS_INLINE Target *target_get(Win *win, int rank)
{
    Target *target = atomic_load_explicit(&win->targets[rank], memory_order_acquire);
    return LIKELY(target) ? target : target_make(win, rank);
}

void targets_free(Win *win);

/* The epoch that the window is in has been set. */
void target_open_locked(Target *target, Claim claim);
void target_close_locked(Target *target);

/* Closes all that are `admitted`. */
void targets_close_locked(Win *win);

/* Opens a closed target if the epoch takes in every rank. MPI_ERR_RMA_SYNC if it stays closed. */
int target_admit(Target *target);

/* Lets this process use atomic instructions on a ready target without its guards, until the epoch ends. */
void target_go_unguarded(Target *target);

/* Whether it is ready, or can be made so at once. */
bool target_try_ready(Target *target);

/* Waits until it is ready, or another thread has closed it. */
void target_await(Target *target);

/* Waits for the operations that any thread has started. Returns the first fault that a target has reported.
 */
int target_flush(Target *target, FlushKind kind);
int targets_flush(Win *win, FlushKind kind);

/* Completes at the target what all its streams but one carry. `except` may be NULL. */
void target_flush_streams_but(Target *target, const struct Stream *except);

/* Completes all operations and gives up the claim, in two halves so that several targets overlap. */
void target_release_start(Target *target);
int target_release_finish(Target *target);

/* Does that for all open targets, closes them, and ends the window's epoch. */
int targets_release(Win *win);

/* The number of the stream that carries the target's lock and notices: the first to be asked for. */
unsigned target_home(Target *target);

/* Sends a packet that is only an Address, behind the batches that have left on the home stream. */
void target_notify(Target *target, unsigned type, unsigned flags, PacketFlags urgency);
