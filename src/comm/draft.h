/* The steps that all constructors of communicators share. Each process first makes a draft, which is all that
 * can fail. Then they run an agreement, which hands out the id and tells everyone of any failure. So a
 * constructor succeeds in all processes or in none, and holds no lock while it communicates. */
#pragma once

#include "src/comm/agreement.h"
#include "src/info/info.h"

enum {
    VOTE_FAILED = 1,
    VOTE_NO_MEMORY = 2,
    VOTE_ORDERED = 4 /* the voter may depend on order across tags */
};

/* What a new communicator inherits. */
typedef struct {
    const ErrhandlerSlot *errhandler;
    struct Session *session;
} Heritage;

static inline Heritage heritage_of(const Comm *parent)
{
    return (Heritage){&parent->errhandler, parent->session};
}

typedef struct {
    Comm *comm; /* NULL after an error, or for a process that gets no communicator */
    int error;
} Draft;

static inline Draft draft_failed(int error)
{
    return (Draft){NULL, error};
}

/* `remote` is NULL for an intracommunicator. No communicator if this process is not in `local`, or if
 * `remote` is empty. The draft takes its own shares of the maps. */
Draft draft_new(Heritage heritage, const RankMap *local, const RankMap *remote);

/* Reads the mpi_assert_* keys. */
void draft_add_hints(Draft *draft, const Info *info);

Vote draft_vote(const Draft *draft, bool leader);

/* Opens the communicator or, if anyone failed, deletes it. */
int draft_settle(Draft draft, Vote outcome, Comm **result);

/* The two steps above, with an agreement between them. */
int draft_agree(Draft draft, const Participants *participants, Comm **result);

/* For an id that the processes have agreed on in another way. */
static inline int draft_open(Draft draft, CommId id, Comm **result)
{
    return draft_settle(draft, (Vote){id, VOTE_ORDERED}, result);
}

/* Whether the communicator's hints let messages of different tags pass each other. */
bool hints_allow_disorder(const Comm *comm);

/* The first step of a constructor's entry point: checks `comm` and `newcomm`, and notes and marks the
 * call. */
int constructor_enter(MPI_Comm handle, MPI_Comm *newcomm, const char *function, Comm **comm);

/* The last step: hands `made` to the user, or raises the error on `parent`. */
int constructor_leave(Comm *parent, int error, const Comm *made, MPI_Comm *newcomm, const char *function);

/* For start-up: makes comm_world and comm_self, whose handles work only while they are published. */
void comms_start(int rank, int size);
void comms_publish(bool published);
