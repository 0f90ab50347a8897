/* The upper level of the lock of a window that is not on_node. The gate admits either epochs of
 * MPI_Win_lock_all or processes that take exclusive locks, never both. So MPI_Win_lock_all needs no rank's
 * own lock (serve.h), and shared locks of single ranks need no gate. */
#pragma once

#include "src/rma/format.h"
#include "src/rma/window.h"

typedef enum { SIDE_EXCLUSIVE, SIDE_ALL, SIDES } Side;

typedef struct Gate Gate;

/* NULL without memory. Release it with free(). */
Gate *gate_new(const Win *win);

/* Waits, with no lock held, until this process is admitted. `holds_locks` says that the thread has
 * a lock on some rank of some window. Each call that succeeds needs one of gate_leave. */
int gate_enter(Win *win, Side side, bool holds_locks);
void gate_leave(Win *win);

/* For the packet's handler. Returns false for a packet that makes no sense. */
bool gate_receive(Win *win, const Address *packet);

/* For tests: how often this process has asked the root. */
uint64_t gate_requests(Win *win);
