/* Communicators. */
#pragma once

#include "endpoints/transfer.h"
#include "src/comm/rank_map.h"
#include "src/core/api.h"

/* A communicator's separate spaces of messages. Their ids are consecutive and they share a base. */
typedef enum {
    LANE_USER,        /* point-to-point; CONTEXT_SPREAD, or CONTEXT_UNORDERED by assertion */
    LANE_COLLECTIVE,  /* CONTEXT_SINGLE */
    LANE_PARTITIONED, /* CONTEXT_UNORDERED */
    LANE_SERVICE,     /* CONTEXT_SINGLE; making communicators from part of this one */
    LANE_COUNT
} Lane;

typedef struct Comm {
    Object object;

    /* Fixed. */
    int rank, size;  /* in the local group */
    int remote_size; /* of the group that point-to-point ranks name: the local one unless `inter` */
    bool inter;
    RankMap remote; /* that group's peers */
    Context lanes[LANE_COUNT];
    struct Comm *local; /* of an intercommunicator: a hidden intracommunicator over its local group */
    struct Session *session;

    /* Other chapters' state, NULL until they make it. Freeing the communicator tells each of them. */
    struct CollState *coll;
    struct Topology *topology;
    struct BsendBuffer *_Atomic bsend;
    struct PartitionedState *_Atomic partitioned;
} Comm;

COLD int comm_describe_bad(MPI_Comm handle);

/* MPI_ERR_COMM for a bad handle, or an error that says that MPI is not initialised. Sets *comm to NULL then. */
static ALWAYS_INLINE int comm_check(MPI_Comm handle, Comm **comm)
{
    *comm = object_from(handle, OBJECT_COMM);
    return LIKELY(*comm) ? MPI_SUCCESS : error_nonzero(comm_describe_bad(handle));
}

/* Calls the communicator's error handler, or does as error_raise if `comm` is NULL. */
COLD int comm_raise_error(Comm *comm, int code, const char *function);

static ALWAYS_INLINE int comm_raise(Comm *comm, int code, const char *function)
{
    return LIKELY(code == MPI_SUCCESS) ? MPI_SUCCESS : comm_raise_error(comm, code, function);
}

/* The number of the peer that a point-to-point rank names. */
static ALWAYS_INLINE int comm_peer(const Comm *comm, int rank)
{
    return rank_map_peer(&comm->remote, rank);
}

/* The communicator's name, or words that tell it from others if it has none. Fits call_note. */
void comm_describe(const void *comm, char *text, size_t size);
