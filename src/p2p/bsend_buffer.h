/* The buffers behind MPI_Bsend. Any thread may call these, with no lock held. They return MPI error codes. */
#pragma once

#include "src/comm/comm.h"
#include "src/comm/session.h"

/* A buffer hangs on its owner: a communicator, a session or this. */
extern Attachments process_attachments;

/* `session` is the one whose end also ends the buffer, or NULL for the world model. */
int bsend_attach(Attachments *owner, Session *session, void *memory, int64_t size);

/* Waits for the messages in it first. With none attached it gives NULL and 0. It refuses, and detaches
 * nothing, if the size is above `size_max`. */
int bsend_detach(Attachments *owner, int64_t size_max, void **memory, int64_t *size);

/* These cover the messages that are in the buffer when they are called. `comm` gets the request's errors. */
void bsend_flush(Attachments *owner);
int bsend_flush_start(Attachments *owner, Comm *comm, MPI_Request *handle);

/* Copies the data into the communicator's buffer, or else its session's, or else the process's, and sends it
 * from there. The arguments have been checked, and `dest` is not MPI_PROC_NULL. */
int bsend_send(Comm *comm, int dest, int tag, const Buffer *data);
