/* Generalized requests, and the fields of a status. */
#include "tests/support/test.h"

#include <stdatomic.h>

typedef struct {
    MPI_Request request;
    int query_error, free_error, cancel_error;
    int queries, cancels;
    _Atomic int frees;
    bool cancelled, complete_at_cancel;
} Job;

static int job_query(void *state, MPI_Status *status)
{
    Job *job = state;
    job->queries++;
    MPI_Status_set_source(status, 3);
    MPI_Status_set_tag(status, 4);
    MPI_Status_set_elements(status, MPI_INT, 5);
    MPI_Status_set_cancelled(status, job->cancelled);
    return job->query_error;
}

static int job_free(void *state)
{
    Job *job = state;
    job->frees++;
    return job->free_error;
}

static int job_cancel(void *state, int complete)
{
    Job *job = state;
    job->cancels++;
    job->complete_at_cancel = complete;
    job->cancelled |= !complete;
    return job->cancel_error;
}

/* The job keeps a copy of the handle. */
static MPI_Request job_start(Job *job)
{
    CHECK_EQUAL(MPI_Grequest_start(job_query, job_free, job_cancel, job, &job->request), MPI_SUCCESS);
    return job->request;
}

static void life(void)
{
    Job job = {0};
    MPI_Request request = job_start(&job);
    MPI_Status status;
    int flag, source, tag, count, error;
    MPI_Test(&request, &flag, &status);
    CHECK(!flag && job.queries == 0);
    MPI_Cancel(&request);
    CHECK(job.cancels == 1 && !job.complete_at_cancel);
    MPI_Grequest_complete(request);
    CHECK_ERROR(MPI_Grequest_complete(request), MPI_ERR_REQUEST, "already been completed");
    MPI_Cancel(&request);
    CHECK(job.cancels == 2 && job.complete_at_cancel);
    MPI_Request_get_status(request, &flag, MPI_STATUS_IGNORE);
    CHECK(flag && job.queries == 1 && job.frees == 0);

    MPI_Status_set_error(&status, 77);
    MPI_Wait(&request, &status);
    CHECK(request == MPI_REQUEST_NULL && job.queries == 2 && job.frees == 1);
    MPI_Status_get_source(&status, &source);
    MPI_Status_get_tag(&status, &tag);
    MPI_Status_get_error(&status, &error);
    MPI_Get_count(&status, MPI_INT, &count);
    MPI_Test_cancelled(&status, &flag);
    CHECK(source == 3 && tag == 4 && error == 77 && count == 5 && flag);
}

/* The free callback runs in the later of MPI_Request_free and MPI_Grequest_complete, which gets its error. */
static void freed(bool early)
{
    Job job = {.free_error = MPI_ERR_IO};
    MPI_Request request = job_start(&job);
    CHECK_EQUAL(early ? MPI_Request_free(&request) : MPI_Grequest_complete(job.request), MPI_SUCCESS);
    CHECK_EQUAL(job.frees, 0);
    CHECK_ERROR(early ? MPI_Grequest_complete(job.request) : MPI_Request_free(&request), MPI_ERR_IO, "");
    CHECK(job.frees == 1 && job.queries == 0);
}

static void failing_callbacks(void)
{
    Job jobs[] = {
        {.cancel_error = MPI_ERR_ACCESS}, {.query_error = MPI_ERR_IO}, {.free_error = MPI_ERR_QUOTA}};
    MPI_Request requests[3];
    MPI_Status statuses[3];
    for (int i = 0; i < 3; i++)
        MPI_Grequest_complete(requests[i] = job_start(&jobs[i]));
    CHECK_ERROR(MPI_Cancel(&requests[0]), MPI_ERR_ACCESS, "");
    CHECK_EQUAL(MPI_Waitall(3, requests, statuses), MPI_ERR_IN_STATUS);
    CHECK_EQUAL(statuses[0].MPI_ERROR, MPI_SUCCESS);
    CHECK_ERROR(statuses[1].MPI_ERROR, MPI_ERR_IO, "");
    CHECK_ERROR(statuses[2].MPI_ERROR, MPI_ERR_QUOTA, "");
    for (int i = 0; i < 3; i++)
        CHECK(requests[i] == MPI_REQUEST_NULL && jobs[i].frees == 1);
}

static void bad_arguments(void)
{
    MPI_Request request;
    int value;
    CHECK_ERROR(MPI_Grequest_start(job_query, job_free, job_cancel, NULL, NULL), MPI_ERR_ARG,
                "request is NULL");
    CHECK_ERROR(MPI_Grequest_complete(MPI_REQUEST_NULL), MPI_ERR_REQUEST, "MPI_REQUEST_NULL");
    MPI_Recv_init(&value, 1, MPI_INT, 0, 0, MPI_COMM_SELF, &request);
    CHECK_ERROR(MPI_Grequest_complete(request), MPI_ERR_REQUEST, "a persistent receive");
    MPI_Request_free(&request);
    CHECK_ERROR(MPI_Status_get_tag(MPI_STATUS_IGNORE, &value), MPI_ERR_ARG, "status is NULL");
    CHECK_ERROR(MPI_Status_set_source(MPI_STATUS_IGNORE, 1), MPI_ERR_ARG, "status is NULL");
    CHECK_ERROR(MPI_Test_cancelled(&(MPI_Status){0}, NULL), MPI_ERR_ARG, "flag is NULL");
}

enum { JOBS = 2000 };
static Job racing[JOBS];

/* One thread completes what another waits for or frees. It starts late, so that the waiter is asleep. */
static void race(int thread)
{
    if (thread == 0)
        usleep(20000);
    for (int i = 0; i < JOBS; i++) {
        MPI_Request request = racing[i].request;
        if (thread == 0)
            CHECK_EQUAL(MPI_Grequest_complete(request), MPI_SUCCESS);
        else
            CHECK_EQUAL(i % 100 ? MPI_Request_free(&request) : MPI_Wait(&request, MPI_STATUS_IGNORE),
                        MPI_SUCCESS);
    }
}

int main(void)
{
    test_start(MPI_THREAD_MULTIPLE);
    test_return_errors();
    life();
    freed(false);
    freed(true);
    failing_callbacks();
    bad_arguments();
    for (int i = 0; i < JOBS; i++)
        job_start(&racing[i]);
    test_threads(2, race);
    for (int i = 0; i < JOBS; i++)
        CHECK_EQUAL(racing[i].frees, 1);
    return test_finish();
}
