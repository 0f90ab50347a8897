/* What finalisation needs of the buffers for MPI_Bsend. */
#pragma once

struct Session;

/* Detaches buffers, and waits until their messages have been sent. Call it with no lock held, before any
 * closing barrier or fence.
 *
 * From MPI_Session_finalize: the session's buffer and those of its communicators. With NULL, from
 * MPI_Finalize and from the last release of the runtime: the process's buffer and those of the world model.
 */
void buffered_finalize(struct Session *session);
