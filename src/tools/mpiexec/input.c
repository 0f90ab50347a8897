/* Input is read when some rank has taken all there is, and kept until every rank has, so a rank that does not
 * read holds up no other. The thread owns all of the state once it runs, and ends with the process. */
#include "src/tools/mpiexec/input.h"

#include "endpoints/base/thread.h"
#include "endpoints/base/ulimits.h"
#include "src/tools/mpiexec/common.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { READ_BYTES = 1 << 16, BACKGROUND_MICROSECONDS = 200000, STACK_BYTES = 64 * 1024 };

static struct pollfd *pipes; /* one for each rank, with -1 once closed, and then standard input */
static size_t *taken;        /* how much of `text` each rank has had */
static size_t count;
static char *text;
static size_t used;
static bool ended;

int input_open(void)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return -1;
    fcntl(ends[1], F_SETFL, O_NONBLOCK);
    pipes = must_have(reallocarray(pipes, count + 2, sizeof *pipes));
    taken = must_have(reallocarray(taken, count + 1, sizeof *taken));
    pipes[count] = (struct pollfd){.fd = ends[1]};
    taken[count++] = 0;
    return ends[0];
}

static void read_more(void)
{
    text = must_have(realloc(text, used + READ_BYTES));
    const ssize_t got = read(STDIN_FILENO, text + used, READ_BYTES);
    if (got > 0)
        used += got;
    else if (got < 0 && errno == EIO && tcgetpgrp(STDIN_FILENO) > 0)
        usleep(BACKGROUND_MICROSECONDS); /* what is typed is for others until the job is in the foreground */
    else
        ended = got == 0 || (errno != EAGAIN && errno != EINTR);
}

static void hand_on(size_t rank)
{
    struct pollfd *end = &pipes[rank];
    const ssize_t written =
        end->revents & POLLOUT ? write(end->fd, text + taken[rank], used - taken[rank]) : 0;
    taken[rank] += written > 0 ? written : 0;
    end->events = taken[rank] < used ? POLLOUT : 0;
    if (end->revents & POLLERR || (ended && taken[rank] == used)) {
        close(end->fd);
        end->fd = -1;
    }
}

static void forget(size_t size)
{
    used -= size;
    memmove(text, text + size, used);
    for (size_t i = 0; i < count; i++)
        taken[i] -= size;
}

static void *run(UNUSED void *argument)
{
    for (;;) {
        size_t least = SIZE_MAX, most = 0;
        for (size_t i = 0; i < count; i++) {
            if (pipes[i].fd >= 0)
                hand_on(i);
            if (pipes[i].fd >= 0) {
                least = size_min(least, taken[i]);
                most = size_max(most, taken[i]);
            }
        }
        if (least == SIZE_MAX)
            return NULL;
        pipes[count] = (struct pollfd){.fd = most == used && !ended ? STDIN_FILENO : -1, .events = POLLIN};
        if (least > used / 2)
            forget(least);
        if (poll(pipes, count + 1, -1) > 0 && pipes[count].revents)
            read_more();
    }
}

void input_start(void)
{
    if (count == 0)
        return;
    pthread_t thread;
    const int error = thread_start(&thread, "mpiexec-input", run, STACK_BYTES);
    if (error)
        give_up(STATUS_FAILED, "cannot start to forward input: %s", ulimit_strerror(error));
    pthread_detach(thread);
}
