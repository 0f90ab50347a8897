/* Error handlers, and the place where a communicator, window, file or session keeps its own. errhandler.c
 * has MPI_Errhandler_free and the four MPI_*_create_errhandler. Any thread may call these, with no lock held.
 *
 * `kind` is OBJECT_COMM, OBJECT_WIN, OBJECT_FILE or OBJECT_SESSION. */
#pragma once

#include "src/core/api.h"
#include "src/core/callback.h"

/* Returns an MPI error code. */
int errhandler_create(ObjectKind serves, HandlerProxy *proxy, ProxyState state, MPI_Errhandler *handle);

/* The state of a user's handler, or NULL. */
void *errhandler_state(MPI_Errhandler handle);

/* Zeroed: MPI_ERRORS_ARE_FATAL. */
typedef struct {
    struct Errhandler *handler;
} ErrhandlerSlot;

/* A static initialiser for MPI_ERRORS_RETURN. */
extern struct Errhandler errhandler_return;
#define ERRHANDLER_SLOT_RETURN \
    {                          \
        &errhandler_return     \
    }

/* These check the user's arguments and return MPI error codes. */
int errhandler_slot_set(ErrhandlerSlot *slot, ObjectKind kind, MPI_Errhandler handler);
int errhandler_slot_get(const ErrhandlerSlot *slot, MPI_Errhandler *handler);

/* Whether it holds MPI_ERRORS_RETURN. */
bool errhandler_slot_returns(const ErrhandlerSlot *slot);

/* Whether it holds MPI_ERRORS_ARE_FATAL or MPI_ERRORS_ABORT. */
bool errhandler_slot_aborts(const ErrhandlerSlot *slot);

void errhandler_slot_copy(ErrhandlerSlot *to, const ErrhandlerSlot *from);
void errhandler_slot_clear(ErrhandlerSlot *slot);

/* Calls the handler for the object `handle`, and returns what the entry point `function` should: the code,
 * which a user's handler may have changed. */
COLD int errhandler_slot_raise(const ErrhandlerSlot *slot, void *handle, int code, const char *function);

/* For MPI_*_call_errhandler: hands the user's code over unchanged, and returns MPI_SUCCESS. */
int errhandler_slot_call(const ErrhandlerSlot *slot, void *handle, int code, const char *function);

typedef struct {
    const ErrhandlerSlot *slot;
    void *handle;
} ErrhandlerOwner;

/* From now on, errors that belong to no object are raised on `owner`, which lasts for good. With NULL they go
 * to the initial handler. */
void errhandler_take_unattached(const ErrhandlerOwner *owner);

/* The handler that the launcher asked for: that of the predefined communicators, and of errors without them.
 * A value that is none of the three counts as MPI_ERRORS_ARE_FATAL, and makes the check fail. */
ErrhandlerSlot errhandler_initial(void);
const char *errhandler_initial_name(void);
int errhandler_initial_check(void);
