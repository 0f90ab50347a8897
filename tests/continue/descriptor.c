/* The descriptor is readable exactly while callbacks are ready, and wakes a process that is outside MPI. */
#include "tests/continue/counting.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/epoll.h>

enum { QUESTION, ANSWER, ROUNDS = 100, BURST = 7, MAX_POLL = 2, LONG_COUNT = 300000 };

static MPI_Request continuations;
static int descriptor, answered;

static bool is_readable(int milliseconds)
{
    return poll(&(struct pollfd){.fd = descriptor, .events = POLLIN}, 1, milliseconds) == 1;
}

static void follows_ready_callbacks(void)
{
    Seen seen = {0};
    MPI_Request nothing = MPI_REQUEST_NULL;
    int again;
    attach(&nothing, &seen, continuations);
    MPIX_Continue_get_fd(continuations, &descriptor);
    MPIX_Continue_get_fd(continuations, &again);
    CHECK(again == descriptor && fcntl(descriptor, F_GETFD) & FD_CLOEXEC);
    for (int i = 0; i < MAX_POLL; i++)
        attach(&nothing, &seen, continuations);
    CHECK(is_readable(0) && !tests_complete(&continuations));
    CHECK(is_readable(0) && tests_complete(&continuations));
    CHECK(!is_readable(0) && seen.calls == MAX_POLL + 1);
}

static int answer(int error, void *data)
{
    if (++answered % BURST == 0)
        signal_rank(1, ANSWER);
    if (answered <= (ROUNDS - 1) * BURST)
        receive_then(answer, data, 1, QUESTION, continuations);
    return error;
}

/* One test for each event, though a test runs fewer callbacks than a burst brings. */
static void serve(uint32_t trigger)
{
    const int events = epoll_create1(0);
    epoll_ctl(events, EPOLL_CTL_ADD, descriptor, &(struct epoll_event){.events = EPOLLIN | trigger});
    answered = 0;
    for (int i = 0; i < BURST; i++)
        receive_then(answer, NULL, 1, QUESTION, continuations);
    while (answered < ROUNDS * BURST)
        if (epoll_wait(events, &(struct epoll_event){0}, 1, -1) == 1)
            tests_complete(&continuations);
    CHECK(!is_readable(0));
    close(events);
}

static void ask(void)
{
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < BURST; i++)
            signal_rank(0, QUESTION);
        await_rank(0, ANSWER);
    }
}

static void long_operations(void)
{
    static int values[LONG_COUNT];
    Seen seen = {0};
    MPI_Request requests[2];
    MPI_Ibarrier(MPI_COMM_WORLD, &requests[0]);
    if (world_rank == 0)
        MPI_Irecv(values, LONG_COUNT, MPI_INT, 1, 0, MPI_COMM_WORLD, &requests[1]);
    else
        MPI_Isend(values, LONG_COUNT, MPI_INT, 0, 0, MPI_COMM_WORLD, &requests[1]);
    MPIX_Continueall(2, requests, note_call, &seen, 0, MPI_STATUSES_IGNORE, continuations);
    CHECK(is_readable(-1) && !seen.calls);
    CHECK(tests_complete(&continuations) && seen.calls == 1 && !is_readable(0));
}

int main(int argc, char **argv)
{
    start_by_argument(argc, argv);
    MPIX_Continue_init(0, MAX_POLL, MPI_INFO_NULL, &continuations);
    follows_ready_callbacks();
    for (int edge = 0; edge < 2; edge++) {
        if (world_rank == 0)
            serve(edge ? EPOLLET : 0);
        else
            ask();
    }
    long_operations();
    MPI_Request_free(&continuations);
    CHECK(fcntl(descriptor, F_GETFD) < 0 && errno == EBADF);
    return test_finish();
}
