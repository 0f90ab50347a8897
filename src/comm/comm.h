/* Communicators. */
#pragma once

#include "endpoints/protocol/transfer.h"
#include "src/comm/attribute.h"
#include "src/comm/name.h"
#include "src/comm/rank_map.h"
#include "src/core/api.h"
#include "src/core/attachment.h"
#include "src/core/awaited.h"
#include "src/core/errhandler.h"

/* A communicator's separate spaces of messages. Their ids are consecutive. */
typedef enum {
    PURPOSE_USER,        /* point-to-point; CONTEXT_ORDERED, or CONTEXT_UNORDERED by assertion */
    PURPOSE_COLLECTIVE,  /* CONTEXT_UNORDERED */
    PURPOSE_PARTITIONED, /* CONTEXT_UNORDERED */
    PURPOSE_SERVICE,     /* CONTEXT_UNORDERED; making communicators from this one */
    PURPOSE_COUNT
} Purpose;

typedef struct Comm {
    Object object;
    _Atomic bool freed; /* by the user; requests may keep it alive, but the handle is dead */

    /* Fixed. */
    int rank, size;  /* in the local group */
    int remote_size; /* of the group that point-to-point ranks name: the local one unless `inter` */
    bool inter;
    RankMap remote; /* that group's peers */
    Context contexts[PURPOSE_COUNT];
    struct Comm *local; /* of an intercommunicator: a hidden intracommunicator over its local group */
    struct Session *session;

    Attachments attachments; /* other chapters' state */

    /* This chapter's. */
    ErrhandlerSlot errhandler;
    ObjectName name;
    AttributeList attributes;
    _Atomic unsigned hints;     /* a bit for each mpi_assert_* key that is true */
    _Atomic unsigned creations; /* collective constructors called on it so far */
    _Atomic uint16_t call_code; /* see comm_mark_call */
    bool opened, unordered;     /* its contexts have ids; PURPOSE_USER is CONTEXT_UNORDERED */
} Comm;

/* They exist from start-up on, also where only sessions are used and their handles are not valid. */
extern Comm comm_world, comm_self;

/* If set, it is called with no lock held for each new communicator, once its contexts are open. */
extern void (*comm_on_open)(Comm *comm);

enum { COMM_CALL_CODE_BITS = 10 };

/* For a function that all the communicator's processes call together. The messages of its constructors, and
 * of its barriers and allreduces from coll.h, then match only those of the same function or its _c form. */
void comm_mark_call(Comm *comm, const char *function);

COLD int comm_describe_bad(MPI_Comm handle);

/* MPI_ERR_COMM for a bad handle, or an error that says that MPI is not initialised. Sets *comm to NULL then.
 */
static ALWAYS_INLINE int comm_check(MPI_Comm handle, Comm **comm)
{
    *comm = object_from(handle, OBJECT_COMM);
    if (LIKELY(*comm && !atomic_load_explicit(&(*comm)->freed, memory_order_relaxed)))
        return MPI_SUCCESS;
    *comm = NULL;
    return error_nonzero(comm_describe_bad(handle));
}

/* Calls the communicator's error handler, or does as error_raise if `comm` is NULL. */
COLD int comm_raise_error(Comm *comm, int code, const char *function);

/* MPI_Comm_set_attr and _get_attr for any language. These raise their errors. */
int comm_attribute_set(MPI_Comm comm, int keyval, AttributeValue value, const char *function);
int comm_attribute_get(MPI_Comm comm, int keyval, AttributeKind wanted, void *value, int *flag,
                       const char *function);

static ALWAYS_INLINE int comm_raise(Comm *comm, int code, const char *function)
{
    return LIKELY(code == MPI_SUCCESS) ? MPI_SUCCESS : comm_raise_error(comm, code, function);
}

int comm_set_errhandler(Comm *comm, MPI_Errhandler handler);

/* The number of the peer that a point-to-point rank names. */
static ALWAYS_INLINE int comm_peer(const Comm *comm, int rank)
{
    return rank_map_peer(&comm->remote, rank);
}

/* The communicator's name, or words that tell it from others if it has none. */
void comm_describe(const Comm *comm, char *text, size_t size);

/* For call_note, in a call that all the communicator's processes have to make. */
void comm_describe_collective(const void *comm, Awaited *awaited);

/* Parts of such descriptions: the name, and the processes. */
void awaited_append_comm(Awaited *awaited, const Comm *comm);
void awaited_set_members(Awaited *awaited, const Comm *comm);

/* Its name until the user sets one. */
const char *comm_initial_name(const Comm *comm);

static inline MPI_Comm comm_handle(const Comm *comm)
{
    return comm ? (MPI_Comm)object_handle(&comm->object) : MPI_COMM_NULL;
}

/* The peers of the local group. */
static inline const RankMap *comm_local_map(const Comm *comm)
{
    return comm->inter ? &comm->local->remote : &comm->remote;
}

/* The peer of a rank of the local group, or with `remote` of the other group of an intercommunicator. */
static ALWAYS_INLINE int comm_peer_in(const Comm *comm, bool remote, int rank)
{
    return rank_map_peer(remote ? &comm->remote : comm_local_map(comm), rank);
}

/* MPI_ERR_COMM for the other kind. */
int comm_expect_intra(const Comm *comm);
int comm_expect_inter(const Comm *comm);

/* comm_check, and then the same; *comm is set then, for comm_raise. */
int comm_check_intra(MPI_Comm handle, Comm **comm);
int comm_check_inter(MPI_Comm handle, Comm **comm);

/* Constructors for the library's own use. What they make has the parent's error handler and session, and no
 * attributes, hints or topology. Give it to the user with comm_handle, or end it with comm_release. They
 * return MPI error codes unraised, and set *result to NULL on failure. */

/* Collective over `parent`; they fail in all its processes or in none. They do not use PURPOSE_COLLECTIVE. */
int comm_dup(Comm *parent, Comm **result);
int comm_split(Comm *parent, int color, int key, Comm **result); /* MPI_UNDEFINED gives NULL */

/* `ranks` are distinct ranks of the intracommunicator `parent`, or NULL for 0 to count - 1. A process that is
 * not among them gets NULL. Processes may give different lists if those are disjoint. */
int comm_create(Comm *parent, const int *ranks, int count, Comm **result);

/* What the processes of a new communicator have to share. One of them makes it and sends it, as bytes, to the
 * others. Communicators with no process in common may have the same one. */
typedef struct {
    uint64_t context, local_context;
} CommId;

CommId comm_new_id(void);

/* These do not communicate. The first is otherwise as comm_create. The second joins the group of the
 * intracommunicator `local` to peers that this process has imported; both sides give the same id. */
int comm_from_ranks(Comm *parent, const int *ranks, int count, CommId id, Comm **result);
int comm_from_remote_peers(Comm *local, const int *peers, int count, CommId id, Comm **result);

/* Drops the maker's reference. Not collective, and runs no attribute callback. NULL is allowed. */
void comm_release(Comm *comm);

/* All of MPI_Comm_free but the raising, for MPI_Comm_disconnect: refuses the predefined communicators, runs
 * the delete callbacks, closes the attachments, and releases. After an error the communicator stays. */
int comm_free(Comm *comm);
