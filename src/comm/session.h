/* Sessions. */
#pragma once

#include "locks/lock.h"
#include "src/core/attachment.h"
#include "src/core/errhandler.h"

typedef struct Session {
    Object object;
    ErrhandlerSlot errhandler;
    _Atomic bool finalized; /* groups and communicators keep the memory, but the handle is dead */
    Attachments attachments;
    struct Connection *connections; /* src/dynamic's */
} Session;

/* NULL without memory. */
Session *session_new(const ErrhandlerSlot *errhandler);

/* MPI_ERR_SESSION for a bad handle. Sets *session to NULL then. */
int session_check(MPI_Session handle, Session **session);

/* Calls the session's error handler if `code` is an error, or does as error_raise if `session` is NULL. */
int session_raise(Session *session, int code, const char *function);

/* For a process set's name: a number that the members of this process's set share within their job, or -1 if
 * there is no such set. */
int pset_instance(const char *name);
