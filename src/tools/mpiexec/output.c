/* The output thread. It owns each source, with its feeds, from the moment that epoll has it. */
#include "src/tools/mpiexec/output.h"

#include "endpoints/base/clock.h"
#include "endpoints/base/thread.h"
#include "endpoints/base/ulimits.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum { READ_BYTES = 1 << 16, PIPE_BYTES_MAX = 1 << 20, EVENTS_MAX = 256 };
enum { LINGER_NANOSECONDS = 500000000 };

/* A rank that prints line after line would wake this thread for each, which costs both more than the line
 * does. So after a burst of small rounds they are spaced out, by too little for a pipe to fill. */
enum { SMALL_ROUND_BYTES = READ_BYTES / 4, BURST_ROUNDS = 1000, ROUND_MICROSECONDS = 250 };

typedef struct Source {
    struct Source *next, **link;
    int fd;
    Feed *feeds[2];
} Source;

static pthread_mutex_t list_mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t list_emptied = PTHREAD_COND_INITIALIZER;
static Source *sources; /* the main thread adds at the head, and the output thread removes */
static int events, stop;
static pthread_t thread;

static void source_close(Source *source)
{
    for (size_t i = 0; i < COUNT_OF(source->feeds); i++)
        if (source->feeds[i])
            feed_close(source->feeds[i]);
    epoll_ctl(events, EPOLL_CTL_DEL, source->fd, NULL);
    close(source->fd);
    pthread_mutex_lock(&list_mutex);
    *source->link = source->next;
    if (source->next)
        source->next->link = source->link;
    if (!sources)
        pthread_cond_signal(&list_emptied);
    pthread_mutex_unlock(&list_mutex);
    free(source);
}

/* Also acquires what output_forward wrote. */
static Source *first_source(void)
{
    pthread_mutex_lock(&list_mutex);
    Source *first = sources;
    pthread_mutex_unlock(&list_mutex);
    return first;
}

/* Returns how many bytes came, or -1 if the source is to be closed. */
static ssize_t source_read(const Source *source)
{
    static char data[READ_BYTES];
    const ssize_t got = read(source->fd, data, sizeof data);
    if (got <= 0)
        return got < 0 && (errno == EAGAIN || errno == EINTR) ? 0 : -1;
    bool unread = false;
    for (size_t i = 0; i < COUNT_OF(source->feeds); i++) {
        if (source->feeds[i]) {
            feed_write(source->feeds[i], data, got);
            unread |= feed_is_unread(source->feeds[i]);
        }
    }
    /* Once the reader has gone, the rank gets the SIGPIPE that it would have got without mpiexec. */
    return unread ? -1 : got;
}

static void pace_small_round(void)
{
    static uint64_t next; /* when the next round is due, in microseconds */
    const uint64_t now = clock_nanoseconds() / 1000, burst = (uint64_t)BURST_ROUNDS * ROUND_MICROSECONDS;
    next = (next + burst > now ? next : now - burst) + ROUND_MICROSECONDS;
    if (next > now)
        usleep(next - now);
}

static void forward_until_stopped(void)
{
    for (int wait = -1;;) {
        struct epoll_event ready[EVENTS_MAX];
        const int count = epoll_wait(events, ready, EVENTS_MAX, wait);
        /* A slow reader holds up the writes, and that must not count against a line whose end has come. */
        const uint64_t time = clock_nanoseconds();
        first_source();
        size_t total = 0;
        for (int i = 0; i < count; i++) {
            if (!ready[i].data.ptr)
                return;
            const ssize_t got = source_read(ready[i].data.ptr);
            if (got < 0)
                source_close(ready[i].data.ptr);
            else
                total += got;
        }
        wait = feeds_advance(time);
        if (total < SMALL_ROUND_BYTES && count < EVENTS_MAX)
            pace_small_round();
    }
}

static void *run(UNUSED void *argument)
{
    forward_until_stopped();
    /* A process that a rank left behind could write for ever, so take no more than a pipe can hold. */
    for (Source *source = first_source(), *next; source; source = next) {
        next = source->next;
        for (ssize_t total = 0, got = 1; got > 0 && total <= PIPE_BYTES_MAX; total += got)
            got = source_read(source);
        source_close(source);
    }
    feeds_advance(UINT64_MAX);
    return NULL;
}

void output_start(void)
{
    enum { STACK_BYTES = 256 * 1024 };
    events = epoll_create1(EPOLL_CLOEXEC);
    stop = eventfd(0, EFD_CLOEXEC);
    if (epoll_ctl(events, EPOLL_CTL_ADD, stop, &(struct epoll_event){.events = EPOLLIN}) != 0 ||
        (errno = thread_start(&thread, "mpiexec-output", run, STACK_BYTES)) != 0)
        give_up(STATUS_FAILED, "cannot start to forward output: %s", ulimit_strerror(errno));
}

void output_forward(int fd, Feed *shown, Feed *filed)
{
    fcntl(fd, F_SETFL, O_NONBLOCK);
    Source *source = must_have(malloc(sizeof *source));
    *source = (Source){.link = &sources, .fd = fd, .feeds = {filed, shown}};
    pthread_mutex_lock(&list_mutex);
    source->next = sources;
    if (sources)
        sources->link = &source->next;
    sources = source;
    pthread_mutex_unlock(&list_mutex);
    if (epoll_ctl(events, EPOLL_CTL_ADD, fd, &(struct epoll_event){EPOLLIN, {.ptr = source}}) != 0)
        give_up(STATUS_FAILED, "cannot watch a rank's output: %s", strerror(errno));
}

void output_linger(void)
{
    const uint64_t end = clock_nanoseconds() + LINGER_NANOSECONDS;
    const struct timespec deadline = {(time_t)(end / 1000000000), (long)(end % 1000000000)};
    pthread_mutex_lock(&list_mutex);
    while (sources && pthread_cond_clockwait(&list_emptied, &list_mutex, CLOCK_MONOTONIC, &deadline) == 0)
        continue;
    pthread_mutex_unlock(&list_mutex);
}

int output_finish(void)
{
    eventfd_write(stop, 1);
    pthread_join(thread, NULL);
    return feeds_error();
}

void output_interject(const char *text)
{
    int ends[2];
    const bool piped = pipe2(ends, O_CLOEXEC) == 0;
    dprintf(piped ? ends[1] : STDERR_FILENO, "mpiexec: %.1024s\n", text); /* which fits into any pipe */
    if (!piped)
        return;
    close(ends[1]);
    output_forward(ends[0], feed_to_standard(STDERR_FILENO, &(FeedStyle){0}), NULL);
}

void output_say(const char *text)
{
    char *line = text_format("mpiexec: %s\n", text);
    Feed *feed = feed_to_standard(STDERR_FILENO, &(FeedStyle){0});
    feed_write(feed, line, strlen(line));
    feed_close(feed);
    free(line);
}
