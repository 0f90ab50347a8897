/* What the owners of buffers for MPI_Bsend call when they end. The first two detach a buffer, and wait until
 * its messages have been sent. Call them with no lock held, before any closing barrier or fence. */
#pragma once

struct BsendBuffer;
struct Comm;
struct Session;

/* When the user frees a communicator. */
void buffered_comm_free(struct Comm *comm);

/* From MPI_Session_finalize: the session's buffer and those of its communicators. With NULL, from
 * MPI_Finalize and from the last release of the runtime: the process's buffer and those of the world model.
 */
void buffered_finalize(struct Session *session);

/* When a communicator or a session is destroyed, so that no call can be using its buffer. NULL is allowed. */
void buffered_destroy(struct BsendBuffer *buffer);
