/* Windows.
 *
 * A window is `on_node` if every rank could reach every other's memory directly when it was made. Then its
 * locks are words in shared memory. In any other window a target grants its lock by packet. Each pair of
 * ranks uses the best way that it has (target.h). */
#pragma once

#include "endpoints/transport/net/rma.h"
#include "src/comm/comm.h"
#include "src/core/call.h"
#include "src/info/info.h"

enum { GUARDS = 16 };

typedef struct {
    OWN_LINE _Atomic bool held;
} Guard;

/* What a rank shares with the others of its node, ahead of the window's memory. */
typedef struct {
    /* Fixed. */
    _Alignas(2 * CACHE_LINE) uint64_t address; /* of its memory, in its own process */
    uint64_t offset;                           /* of the same in the node's segment, if it is there */

    /* Only the first rank's is used, and it is set once: some rank has had an exclusive lock. */
    _Atomic bool contested;
    _Atomic bool helped; /* its helper thread serves packets */

    /* Its passive-target lock, if the window is on_node (node_lock.c). */
    OWN_LINE _Atomic int holders;
    _Atomic uint64_t tickets, served;
    _Atomic uint64_t blocked_since; /* of an exclusive request whose turn it is, or 0 */
    _Atomic bool holds_all;         /* it has every rank's lock, shared, without counting as a holder */

    /* Accumulates hold guards (guard.h), unless they use atomic instructions and their process counts as
     * unguarded. A process raises the count and then waits for all holders, so one that finds it 0 needs no
     * such instructions. */
    OWN_LINE _Atomic int unguarded;
    Guard guards[GUARDS];

    NetKey key; /* of its memory on the network; fixed once the window is made */
} Control;

typedef struct {
    int64_t size, disp_unit;
} Shape;

/* The one means by which all accumulates of a window are atomic. */
typedef enum {
    ATOMICS_GUARDED, /* the target's guards */
    ATOMICS_CPU,     /* the processor's instructions and the guards, as Control describes */
    ATOMICS_NETWORK  /* the network's operations; packets and the guards for elements that it cannot take */
} Atomics;

typedef enum {
    EPOCH_NONE,
    EPOCH_FENCE, /* a fence has passed; it is an epoch only once an operation follows */
    EPOCH_START,
    EPOCH_LOCK,
    EPOCH_LOCK_ALL
} Epoch;

typedef struct {
    _Atomic bool no_locks, same_size, same_disp_unit, same_op;
    _Atomic unsigned ordering; /* a bit for each of rar, raw, war and waw */
    bool noncontiguous, shared_memory;
    int64_t granularity, alignment; /* the latter is 0 unless it was asked for */
} WindowHints;

/* Attached memory. Changes are made under the lock; regions.c says how readers do without. */
typedef struct {
    Lock lock;
    _Atomic uint64_t version;
    struct Region *_Atomic root;
    struct Region *detached; /* which readers may still be looking at */
    size_t detached_count, empty;
} Regions;

typedef struct Target Target;

typedef struct Win {
    Object object;

    /* Fixed. */
    int size, rank;
    Target *_Atomic *targets;      /* by rank; each is made on first use */
    _Atomic uint64_t *outstanding; /* see outstanding.h */
    Comm *comm;                    /* a duplicate, whose context names the window in packets */
    int flavor, disp_unit_attribute;
    bool on_node;
    bool lazy; /* a lock by packet may be requested with the first operation (passive.c) */
    Atomics atomics;
    char *base;
    Shape shape;
    Shape *shapes;      /* by rank; NULL if all are the same */
    RankMap neighbours; /* the peers that have a Control here, this process among them */
    Control *controls, *control;
    size_t segment_size; /* of the mapping at `controls`; 0 if they are private */
    bool mapped;         /* the neighbours' memory is in that segment */
    NetRegion *region;
    struct Service *service;
    struct Gate *gate;

    /* Guarded by the lock. */
    OWN_LINE Lock lock;
    _Atomic Epoch epoch; /* of access */
    bool all_locked;     /* MPI_Win_lock_all has taken the locks, or entered the gate */
    bool fence_used;
    int locks;
    Target *admitted;            /* the open targets, unless the epoch is one of MPI_Win_lock */
    int exposed_to;              /* the size of the group of MPI_Win_post; -1 outside an exposure epoch */
    Target *_Atomic all_targets; /* any thread may walk it */

    _Atomic int completions;  /* calls of MPI_Win_complete that have arrived for this exposure epoch */
    _Atomic bool flags_ended; /* no rank will have `holds_all` again */
    _Atomic bool load_store;  /* the program has pointers to other ranks' memory */
    WindowHints hints;
    Regions regions;
    ErrhandlerSlot errhandler;
    ObjectName name;
    AttributeList attributes;

    OWN_LINE Lock making; /* for targets, their streams, the streams' ranges, and `outstanding` */
} Win;

/* No window is predefined, so this needs no table. */
static ALWAYS_INLINE Win *window_from(MPI_Win handle)
{
    Win *win = (Win *)handle;
    return LIKELY((uintptr_t)handle >= PREDEFINED_HANDLES && win->object.kind == OBJECT_WIN) ? win : NULL;
}

COLD int window_describe_bad(MPI_Win handle);

/* MPI_ERR_WIN for a bad handle. Sets *win to NULL then. */
static ALWAYS_INLINE int window_check(MPI_Win handle, Win **win)
{
    *win = window_from(handle);
    return LIKELY(*win) ? MPI_SUCCESS : error_nonzero(window_describe_bad(handle));
}

/* For call_note. The second is for calls that all the window's processes have to make. */
Describe window_describe, window_describe_collective;

/* For hang reports, before a call may wait. */
static inline void window_note_call(const Win *win, const char *function)
{
    call_note(function, window_describe, win);
}

/* window_check and window_note_call. */
int window_enter(MPI_Win handle, Win **win, const char *function);

/* MPI_ERR_RANK unless it is a rank of the window or MPI_PROC_NULL. */
int window_check_rank(const Win *win, int rank);

/* MPI_ERR_ASSERT for any other bit than those `allowed`. */
int window_check_assertions(int assertions, int allowed);

/* MPI_ERR_RMA_SYNC if an access epoch is open. The window's lock is held. */
int window_check_no_epoch_locked(const Win *win);

/* MPI_Win_set_attr and _get_attr for any language. These raise their errors. */
int window_attribute_set(MPI_Win win, int keyval, AttributeValue value, const char *function);
int window_attribute_get(MPI_Win win, int keyval, AttributeKind wanted, void *value, int *flag,
                         const char *function);

/* Calls the window's error handler, or does as error_raise if `win` is NULL. */
static ALWAYS_INLINE int window_raise(Win *win, int code, const char *function)
{
    if (LIKELY(code == MPI_SUCCESS))
        return MPI_SUCCESS;
    return win ? errhandler_slot_raise(&win->errhandler, win, code, function) : error_raise(code, function);
}

/* The same, at the end of a call that may not have waited but that a program may loop on until another
 * process has acted. */
static ALWAYS_INLINE int window_return_polling(Win *win, int code, const char *function)
{
    if (UNLIKELY(code != MPI_SUCCESS))
        return window_raise(win, code, function);
    progress_poll_in_passing();
    return MPI_SUCCESS;
}

static inline bool window_allocates(const Win *win)
{
    return win->flavor == MPI_WIN_FLAVOR_ALLOCATE || win->flavor == MPI_WIN_FLAVOR_SHARED;
}

/* Whether each rank's memory starts where that of the one before ends. */
static inline bool window_is_contiguous(const Win *win)
{
    return win->flavor == MPI_WIN_FLAVOR_SHARED && !win->hints.noncontiguous;
}

static inline Shape window_shape(const Win *win, int rank)
{
    return win->shapes ? win->shapes[rank] : win->shape;
}

static inline uint64_t window_id(const Win *win)
{
    return win->comm->contexts[PURPOSE_USER].id;
}

/* Orders this thread's loads and stores of the window's memory against those of other processes, and of the
 * threads that serve them. */
void window_order_memory(Win *win);

/* create.c: MPI_Win_allocate for the library's own use. The memory is zeroed, and an error is not raised. */
int window_allocate(Comm *comm, Shape shape, MPI_Win *result);

/* hints.c. `creating` also reads the keys that cannot change later. */
void window_hints_read(WindowHints *hints, const Info *info, bool creating);

/* regions.c: whether all the bytes are attached. For packet handlers, and between registry_enter and _leave.
 */
bool regions_cover(Regions *regions, uint64_t address, uint64_t size);
void regions_free(Regions *regions);
