/* Opening a session with a communicator over one of its process sets. */
#pragma once

#include "tests/support/test.h"

typedef struct {
    MPI_Session session;
    MPI_Comm comm;
    int rank, size;
} Opened;

static inline Opened session_open(const char *pset, const char *stringtag)
{
    Opened opened;
    MPI_Group group;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &opened.session);
    MPI_Group_from_session_pset(opened.session, pset, &group);
    MPI_Comm_create_from_group(group, stringtag, MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &opened.comm);
    MPI_Group_free(&group);
    MPI_Comm_rank(opened.comm, &opened.rank);
    MPI_Comm_size(opened.comm, &opened.size);
    return opened;
}

static inline void session_close(Opened *opened)
{
    MPI_Comm_free(&opened->comm);
    CHECK_EQUAL(MPI_Session_finalize(&opened->session), MPI_SUCCESS);
    CHECK(opened->session == MPI_SESSION_NULL);
}

/* Sums `mark` over the set, between opening and closing. */
static inline void session_use(const char *pset, const char *stringtag, int mark)
{
    Opened opened = session_open(pset, stringtag);
    int sum;
    MPI_Allreduce(&mark, &sum, 1, MPI_INT, MPI_SUM, opened.comm);
    CHECK_EQUAL(sum, mark * opened.size);
    session_close(&opened);
}
