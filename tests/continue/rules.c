/* What the calls on a continuation request mean, and what bad input gets, in one thread of one process. */
#include "tests/continue/counting.h"

static MPI_Request nothing = MPI_REQUEST_NULL;

static void defer(MPIX_Continue_cb_function *callback, void *data, MPI_Request continuations)
{
    CHECK_EQUAL(
        MPIX_Continue(&nothing, callback, data, MPIX_CONT_DEFER_COMPLETE, MPI_STATUS_IGNORE, continuations),
        MPI_SUCCESS);
}

static void fail_a_probe(void)
{
    MPI_Iprobe(0, 99, MPI_COMM_WORLD, &(int){0}, MPI_STATUS_IGNORE);
}

static void runs_only_while_active(void)
{
    Seen seen = {0};
    MPI_Request continuations;
    MPIX_Continue_init(0, MPI_UNDEFINED, MPI_INFO_NULL, &continuations);
    attach(&nothing, &seen, continuations);
    fail_a_probe();
    CHECK_EQUAL(seen.calls, 0);
    MPI_Start(&continuations);
    fail_a_probe();
    CHECK_EQUAL(seen.calls, 1);
    attach(&nothing, &seen, continuations);
    CHECK_EQUAL(seen.calls, 2);
    defer(note_call, &seen, continuations);
    CHECK_EQUAL(seen.calls, 2);
    CHECK(tests_complete(&continuations) && seen.calls == 3);

    int index;
    MPI_Waitany(1, &continuations, &index, MPI_STATUS_IGNORE);
    CHECK_EQUAL(index, MPI_UNDEFINED);
    attach(&nothing, &seen, continuations);
    CHECK_EQUAL(seen.calls, 3);
    MPI_Waitany(1, &continuations, &index, MPI_STATUS_IGNORE); /* which starts it */
    CHECK(index == 0 && seen.calls == 4);
    MPI_Request_free(&continuations);
}

static void polls_are_limited(int flags)
{
    Seen seen = {0};
    MPI_Request continuations;
    MPIX_Continue_init(flags, 2, MPI_INFO_NULL, &continuations);
    MPI_Start(&continuations);
    for (int i = 0; i < 5; i++)
        defer(note_call, &seen, continuations);
    if (flags & MPIX_CONT_POLL_ONLY)
        fail_a_probe();
    CHECK(!tests_complete(&continuations) && seen.calls == 2);
    MPI_Wait(&continuations, MPI_STATUS_IGNORE);
    CHECK_EQUAL(seen.calls, 5);
    MPI_Request_free(&continuations);
}

static int send_signal(int error, void *tag)
{
    signal_rank(0, *(int *)tag);
    return error;
}

/* The receive comes first, and depends on the callback. */
static void mixes_with_other_requests(void)
{
    int tag = 1, count, indices[3], flag;
    MPI_Status statuses[3];
    MPI_Request requests[3] = {[1] = MPI_REQUEST_NULL, started_continuations(MPIX_CONT_POLL_ONLY)};
    MPI_Irecv(NULL, 0, MPI_INT, 0, tag, MPI_COMM_WORLD, &requests[0]);
    defer(send_signal, &tag, requests[2]);
    MPI_Waitall(3, requests, statuses);
    CHECK(requests[0] == MPI_REQUEST_NULL && statuses[0].MPI_TAG == tag && requests[2] != MPI_REQUEST_NULL);

    MPI_Irecv(NULL, 0, MPI_INT, 0, tag, MPI_COMM_WORLD, &requests[0]);
    MPI_Start(&requests[2]);
    MPI_Testall(3, requests, &flag, statuses);
    CHECK(!flag);
    MPI_Request_get_status_some(3, requests, &count, indices, statuses);
    CHECK(count == 1 && indices[0] == 2);
    MPI_Waitsome(3, requests, &count, indices, statuses);
    CHECK(count == 1 && indices[0] == 2);
    MPI_Testsome(3, requests, &count, indices, statuses);
    CHECK_EQUAL(count, 0);
    signal_rank(0, tag);
    MPI_Waitany(3, requests, indices, statuses);
    CHECK(indices[0] == 0 && statuses[0].MPI_TAG == tag);
    MPI_Request_free(&requests[2]);
}

static struct {
    MPI_Request continuations;
    int left, depth;
} chain;

static int extend_chain(int error, void *data)
{
    CHECK_EQUAL(++chain.depth, 1);
    if (--chain.left)
        MPIX_Continue(&nothing, extend_chain, data, 0, MPI_STATUS_IGNORE, chain.continuations);
    fail_a_probe();
    CHECK(!tests_complete(&chain.continuations));
    CHECK_ERROR(MPI_Wait(&chain.continuations, MPI_STATUS_IGNORE), MPI_ERR_REQUEST, "its own");
    chain.depth--;
    return error;
}

static void callbacks_do_not_nest(void)
{
    chain.continuations = started_continuations(0);
    chain.left = 100;
    defer(extend_chain, NULL, chain.continuations);
    CHECK(!tests_complete(&chain.continuations) && chain.left == 99);
    MPI_Wait(&chain.continuations, MPI_STATUS_IGNORE);
    CHECK_EQUAL(chain.left, 0);
    MPI_Request_free(&chain.continuations);
}

static int return_code(int error, void *code)
{
    return error ? error : *(int *)code;
}

static void failures_are_kept(void)
{
    int codes[] = {MPI_ERR_IO, MPI_SUCCESS, MPI_ERR_TAG, MPI_ERR_RANK}, count = 2;
    void *failed[2];
    MPI_Request continuations = started_continuations(0);
    for (int i = 0; i < 4; i++)
        defer(return_code, &codes[i], continuations);
    CHECK_ERROR(MPI_Wait(&continuations, MPI_STATUS_IGNORE), MPI_ERR_IO, "");
    MPIX_Continue_get_failed(continuations, &count, (void *)failed);
    CHECK(count == 2 && failed[0] == &codes[0] && failed[1] == &codes[2]);
    MPIX_Continue_get_failed(continuations, &count, (void *)failed);
    CHECK(count == 1 && failed[0] == &codes[3]);
    MPI_Start(&continuations);
    CHECK(tests_complete(&continuations));

    MPI_Status status;
    defer(return_code, &codes[2], continuations);
    CHECK_EQUAL(MPI_Waitall(1, &continuations, &status), MPI_ERR_IN_STATUS);
    CHECK_EQUAL(status.MPI_ERROR, MPI_ERR_TAG);
    MPI_Request_free(&continuations);
}

static int fail_to_free(void *calls)
{
    ++*(int *)calls;
    return MPI_ERR_OTHER;
}

/* This error comes when the request is already gone. */
static void another_request_fails_to_end(void)
{
    int calls = 0;
    MPI_Status statuses[2];
    MPI_Request requests[2] = {started_continuations(0)};
    MPI_Grequest_start(NULL, fail_to_free, NULL, &calls, &requests[1]);
    MPI_Grequest_complete(requests[1]);
    CHECK_EQUAL(MPI_Waitall(2, requests, statuses), MPI_ERR_IN_STATUS);
    CHECK(calls == 1 && statuses[1].MPI_ERROR == MPI_ERR_OTHER);
    MPI_Request_free(&requests[0]);
}

static int free_request(int error, void *request)
{
    return error ? error : MPI_Request_free(request);
}

static void freed_while_busy(void)
{
    Seen seen = {0};
    MPI_Request continuations = started_continuations(MPIX_CONT_POLL_ONLY);
    receive_then(note_call, &seen, 0, 2, continuations);
    defer(free_request, &continuations, continuations);
    defer(note_call, &seen, continuations);
    MPI_Wait(&continuations, MPI_STATUS_IGNORE);
    CHECK(continuations == MPI_REQUEST_NULL);
    signal_rank(0, 2);
    while (seen.calls < 2)
        fail_a_probe();
}

/* Nothing has polled for the message. */
static void finalizing_finds_arrivals(void)
{
    Seen seen = {0};
    MPI_Session session;
    MPI_Request continuations = started_continuations(0);
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session);
    receive_then(note_call, &seen, 0, 5, continuations);
    MPI_Request_free(&continuations);
    signal_rank(0, 5);
    MPI_Session_finalize(&session);
    CHECK_EQUAL(seen.calls, 1);
}

static void bad_arguments(void)
{
    Seen seen = {0};
    MPI_Request continuations = started_continuations(0), made;
    CHECK_ERROR(MPIX_Continue_init(0, 0, MPI_INFO_NULL, NULL), MPI_ERR_ARG, "cont_request");
    CHECK_ERROR(MPIX_Continue_init(64, 0, MPI_INFO_NULL, &made), MPI_ERR_ARG, "flags is 64");
    CHECK_ERROR(MPIX_Continue_init(0, -2, MPI_INFO_NULL, &made), MPI_ERR_ARG, "max_poll is -2");
    CHECK_ERROR(MPIX_Continue(&nothing, NULL, NULL, 0, MPI_STATUS_IGNORE, continuations), MPI_ERR_ARG, "cb");
    CHECK_ERROR(MPIX_Continue(NULL, note_call, &seen, 0, MPI_STATUS_IGNORE, continuations), MPI_ERR_ARG,
                "request");
    CHECK_ERROR(MPIX_Continue(&nothing, note_call, &seen, 0, MPI_STATUS_IGNORE, nothing), MPI_ERR_REQUEST,
                "MPI_REQUEST_NULL");
    CHECK_ERROR(MPIX_Continue(&continuations, note_call, &seen, 0, MPI_STATUS_IGNORE, continuations),
                MPI_ERR_REQUEST, "itself");
    CHECK_ERROR(MPIX_Continueall(-1, &nothing, note_call, &seen, 0, MPI_STATUSES_IGNORE, continuations),
                MPI_ERR_COUNT, "-1");
    CHECK_ERROR(MPIX_Continue_get_fd(continuations, NULL), MPI_ERR_ARG, "fd");
    CHECK_ERROR(MPIX_Continue_get_failed(continuations, &(int){1}, NULL), MPI_ERR_ARG, "cb_data");
    CHECK_ERROR(MPI_Cancel(&continuations), MPI_ERR_REQUEST, "cannot be cancelled");
    CHECK_EQUAL(seen.calls, 0);
    MPI_Request_free(&continuations);
}

static void requests_in_the_wrong_state(void)
{
    Seen seen = {0};
    MPI_Request continuations = started_continuations(0), twice[2];
    MPI_Recv_init(NULL, 0, MPI_INT, 0, 3, MPI_COMM_WORLD, &twice[0]);
    twice[1] = twice[0];
    CHECK_ERROR(MPIX_Continue_get_fd(twice[0], &(int){0}), MPI_ERR_REQUEST, "a persistent receive");
    attach(twice, &seen, continuations);
    CHECK(seen.calls == 1 && seen.status.MPI_SOURCE == MPI_ANY_SOURCE && twice[0] == twice[1]);
    MPI_Start(twice);
    CHECK_ERROR(MPIX_Continueall(2, twice, note_call, &seen, 0, MPI_STATUSES_IGNORE, continuations),
                MPI_ERR_REQUEST, "already");
    attach(twice, &seen, continuations);
    CHECK_ERROR(MPI_Wait(twice, MPI_STATUS_IGNORE), MPI_ERR_REQUEST, "with a continuation");
    CHECK_ERROR(MPI_Request_free(twice), MPI_ERR_REQUEST, "with a continuation");
    CHECK_ERROR(MPI_Start(twice), MPI_ERR_REQUEST, "already active");
    signal_rank(0, 3);
    MPI_Wait(&continuations, MPI_STATUS_IGNORE);
    CHECK_EQUAL(seen.calls, 2);
    CHECK_EQUAL(MPI_Cancel(twice), MPI_SUCCESS);
    MPI_Request_free(twice);
    MPI_Request_free(&continuations);
}

/* MPI_Finalize runs what is due of a freed continuation request, even if a session goes on, and does not wait
 * for a receive. */
static int finish_with_callbacks_pending(void)
{
    static Seen due, never;
    static MPI_Request barrier;
    MPI_Session session;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session);
    MPI_Request continuations = started_continuations(MPIX_CONT_POLL_ONLY);
    MPI_Ibarrier(MPI_COMM_WORLD, &barrier);
    attach(&barrier, &due, continuations);
    receive_then(note_call, &never, 0, 4, continuations);
    MPI_Request_free(&continuations);
    CHECK_EQUAL(due.calls, 0);
    test_finish();
    CHECK_EQUAL(due.calls, 1);
    MPI_Session_finalize(&session);
    CHECK_EQUAL(never.calls, 0);
    return 0;
}

int main(void)
{
    test_start(MPI_THREAD_SINGLE);
    test_return_errors();
    runs_only_while_active();
    polls_are_limited(0);
    polls_are_limited(MPIX_CONT_POLL_ONLY);
    mixes_with_other_requests();
    callbacks_do_not_nest();
    failures_are_kept();
    another_request_fails_to_end();
    freed_while_busy();
    bad_arguments();
    requests_in_the_wrong_state();
    finalizing_finds_arrivals();
    return finish_with_callbacks_pending();
}
