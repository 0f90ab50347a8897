/* What the point-to-point entry points share: checks, and the starts of sends and receives. */
#pragma once

#include "src/comm/comm.h"
#include "src/core/request.h"
#include "src/datatype/datatype.h"

_Static_assert(MPI_ANY_SOURCE == MATCH_ANY_SOURCE && MPI_ANY_TAG == MATCH_ANY_TAG,
               "wildcards pass as they are");

/* The checked arguments of a send or a receive. */
typedef struct {
    Comm *comm; /* NULL if the handle was bad */
    Datatype *type;
    Buffer buffer;
    int rank, tag;     /* the rank may be MPI_PROC_NULL */
    Operation *parent; /* of its transfer, or NULL */
} P2p;

extern const RequestType send_request, receive_request;

/* Checks a rank and a tag that are not both plain. */
int p2p_check_envelope_slow(const Comm *comm, int rank, int tag, bool receiving);

static ALWAYS_INLINE int p2p_check_envelope(const Comm *comm, int rank, int tag, bool receiving)
{
    if (LIKELY((unsigned)rank < (unsigned)comm->remote_size && tag >= 0))
        return MPI_SUCCESS;
    return p2p_check_envelope_slow(comm, rank, tag, receiving);
}

int p2p_check_send(P2p *send, const void *base, MPI_Count count, MPI_Datatype type, int dest, int tag,
                   MPI_Comm comm);
int p2p_check_receive(P2p *receive, void *base, MPI_Count count, MPI_Datatype type, int source, int tag,
                      MPI_Comm comm);

/* Start a transfer in the user's context, or complete it at once for MPI_PROC_NULL. `flags` are SendFlags. */
Result p2p_send_start(Transfer *transfer, const P2p *send, unsigned flags);
Result p2p_receive_start(Transfer *transfer, const P2p *receive);

/* The same in a new request. */
int p2p_isend(const P2p *send, unsigned flags, MPI_Request *handle);
int p2p_irecv(const P2p *receive, MPI_Request *handle);

/* Fills in the status of a complete send or receive, and returns its error. */
int p2p_outcome(const Transfer *transfer, MPI_Status *status);

/* For a RequestType whose request is one such transfer. */
int p2p_query(Request *request, MPI_Status *status);
int p2p_cancel(Request *request);
