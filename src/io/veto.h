/* A veto lets a process write through a handle without locking its ranges, by forbidding all sieved writes to
 * the file. It is a read lock on one byte far past the end, so every handle in every process can see it.
 *
 * A sieve locks its range for writing and then looks for a veto. A writer places its veto and then looks for
 * write locks. So one of them sees the other: either the sieve leaves the holes alone, or the writer locks
 * its range this time and looks again the next.
 *
 * A lock that the program wants on the whole file covers that byte too, and the program may wait for it
 * outside MPI. So a veto also ends by itself, soon after the last write.
 *
 * The kernel does not show a descriptor its own locks, so a handle never sieves while it has a veto.
 * Any thread may call these, and none waits for another process. */
#pragma once

#include "endpoints/base/list.h"
#include "src/core/api.h"

typedef enum {
    VETO_NONE,
    VETO_PLACED, /* sieves that began earlier may still be at work */
    VETO_IN_FORCE
} VetoState;

/* Zeroed, it is not placed. */
typedef struct {
    _Atomic VetoState state;
    _Atomic int writers; /* between veto_enter and veto_leave */
    _Atomic int idle_ticks;

    /* While it is placed; guarded by the mutex of veto.c. */
    int descriptor, ticks_most;
    ListLink link;
} Veto;

/* Returns whether the caller may write without a lock, and then has to leave. The descriptor can read. */
bool veto_enter(Veto *veto, int descriptor, bool networked);
void veto_leave(Veto *veto);

/* It does nothing while another thread is writing. It has to come before the descriptor is closed. */
void veto_lift(Veto *veto);

/* Whether another handle has one, or the kernel does not tell. */
bool veto_found(int descriptor);
