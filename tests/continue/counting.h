/* What the tests of completion callbacks share. */
#pragma once

#include "tests/support/test.h"

#include <mpi-ext.h>
#include <pthread.h>
#include <stdatomic.h>

/* What a callback has seen. */
typedef struct {
    _Atomic int calls;
    int error;
    pthread_t thread;
    MPI_Status status;
} Seen;

static inline int note_call(int error, void *data)
{
    Seen *seen = data;
    seen->error = error;
    seen->thread = pthread_self();
    seen->calls++;
    return MPI_SUCCESS;
}

static inline MPI_Request started_continuations(int flags)
{
    MPI_Request continuations;
    CHECK_EQUAL(MPIX_Continue_init(flags, 0, MPI_INFO_NULL, &continuations), MPI_SUCCESS);
    CHECK_EQUAL(MPI_Start(&continuations), MPI_SUCCESS);
    return continuations;
}

static inline void attach(MPI_Request *request, Seen *seen, MPI_Request continuations)
{
    CHECK_EQUAL(MPIX_Continue(request, note_call, seen, 0, &seen->status, continuations), MPI_SUCCESS);
}

static inline void receive_then(MPIX_Continue_cb_function *callback, void *data, int source, int tag,
                                MPI_Request continuations)
{
    MPI_Request request;
    MPI_Irecv(NULL, 0, MPI_INT, source, tag, MPI_COMM_WORLD, &request);
    CHECK_EQUAL(MPIX_Continue(&request, callback, data, MPIX_CONT_REQUESTS_FREE | MPIX_CONT_DEFER_COMPLETE,
                              MPI_STATUS_IGNORE, continuations),
                MPI_SUCCESS);
    CHECK(request == MPI_REQUEST_NULL);
}

static inline void signal_rank(int rank, int tag)
{
    MPI_Send(NULL, 0, MPI_INT, rank, tag, MPI_COMM_WORLD);
}

static inline void await_rank(int rank, int tag)
{
    MPI_Recv(NULL, 0, MPI_INT, rank, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static inline bool tests_complete(MPI_Request *continuations)
{
    int flag;
    CHECK_EQUAL(MPI_Test(continuations, &flag, MPI_STATUS_IGNORE), MPI_SUCCESS);
    return flag;
}

/* The thread level is MPI_THREAD_MULTIPLE if the first argument says so. */
static inline bool start_by_argument(int argc, char **argv)
{
    const bool multiple = argc > 1 && strcmp(argv[1], "multiple") == 0;
    test_start(multiple ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE);
    return multiple;
}
