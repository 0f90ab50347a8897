/* The output thread. It owns the sinks, and each stream from the moment that epoll has it. */
#include "src/tools/mpiexec/output.h"

#include "endpoints/base/thread.h"
#include "endpoints/base/ulimits.h"
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <pty.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    READ_BYTES = 1 << 16,
    LINE_BYTES_MAX = 1 << 20, /* a longer line is forwarded in pieces */
    PROMPT_MILLISECONDS = 100 /* of silence, after which a terminal is shown unfinished lines */
};

typedef struct Stream Stream;

typedef struct {
    int fd, error;
    bool terminal;
    const Stream **unfinished; /* whose line the file ends in; shared if both sinks are one file */
    size_t used;
    char buffer[READ_BYTES];
} Sink;

struct Stream {
    Stream *next, **link;
    int fd; /* -1 once closed */
    Sink *sink;
    char label[32];
    char *held; /* the start of a line */
    size_t used;
};

static Sink sinks[2];
static pthread_mutex_t list_mutex = PTHREAD_MUTEX_INITIALIZER;
static Stream *streams; /* the main thread adds at the head, and the output thread removes */
static int events, stop;
static pthread_t thread;

static void sink_flush(Sink *sink)
{
    for (size_t done = 0; done < sink->used && !sink->error;) {
        const ssize_t written = write(sink->fd, sink->buffer + done, sink->used - done);
        if (written >= 0)
            done += written;
        else if (errno == EAGAIN)
            poll(&(struct pollfd){.fd = sink->fd, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            sink->error = errno;
    }
    sink->used = 0;
}

static void sink_add(Sink *sink, const char *data, size_t size)
{
    /* Flushing early keeps each write to whole lines, for those who share the file. */
    if (size > sizeof sink->buffer - sink->used)
        sink_flush(sink);
    while (size > 0) {
        const size_t part = size_min(size, sizeof sink->buffer - sink->used);
        memcpy(sink->buffer + sink->used, data, part);
        sink->used += part;
        data += part;
        if ((size -= part) > 0)
            sink_flush(sink);
    }
}

/* Forwards the first `size` bytes that the stream holds. */
static void forward(Stream *stream, size_t size)
{
    Sink *sink = stream->sink;
    if (size == 0)
        return;
    if (*sink->unfinished && *sink->unfinished != stream)
        sink_add(sink, "\n", 1);
    for (const char *line = stream->held, *end = line + size; line < end;) {
        const char *newline = memchr(line, '\n', end - line), *next = newline ? newline + 1 : end;
        if (*sink->unfinished != stream)
            sink_add(sink, stream->label, strlen(stream->label));
        sink_add(sink, line, next - line);
        *sink->unfinished = newline ? NULL : stream;
        line = next;
    }
    sink_flush(sink);
    stream->used -= size;
    memmove(stream->held, stream->held + size, stream->used);
}

static void stream_close(Stream *stream)
{
    forward(stream, stream->used);
    epoll_ctl(events, EPOLL_CTL_DEL, stream->fd, NULL);
    close(stream->fd);
    stream->fd = -1;
}

static void stream_free(Stream *stream)
{
    static const Stream gone;
    if (*stream->sink->unfinished == stream)
        *stream->sink->unfinished = &gone;
    pthread_mutex_lock(&list_mutex);
    *stream->link = stream->next;
    if (stream->next)
        stream->next->link = stream->link;
    pthread_mutex_unlock(&list_mutex);
    free(stream->held);
    free(stream);
}

/* Also acquires what output_open wrote. */
static Stream *first_stream(void)
{
    pthread_mutex_lock(&list_mutex);
    Stream *first = streams;
    pthread_mutex_unlock(&list_mutex);
    return first;
}

/* Returns how many bytes came. */
static size_t stream_read(Stream *stream)
{
    stream->held = must_have(realloc(stream->held, stream->used + READ_BYTES));
    const ssize_t got = read(stream->fd, stream->held + stream->used, READ_BYTES);
    if (got < 0 && (errno == EAGAIN || errno == EINTR))
        return 0;
    /* Once the reader has gone, the rank gets the SIGPIPE that it would have got without mpiexec. */
    if (got <= 0 || stream->sink->error == EPIPE) {
        stream_close(stream);
        return 0;
    }
    const char *last = memrchr(stream->held + stream->used, '\n', got);
    stream->used += got;
    if (last)
        forward(stream, last + 1 - stream->held);
    else if (stream->used > LINE_BYTES_MAX)
        forward(stream, stream->used);
    return got;
}

static void *run(UNUSED void *argument)
{
    for (bool prompt = false;;) {
        struct epoll_event event;
        const int ready = epoll_wait(events, &event, 1, prompt ? PROMPT_MILLISECONDS : -1);
        Stream *const first = first_stream();
        if (ready > 0 && !event.data.ptr)
            break;
        if (ready > 0) {
            Stream *stream = event.data.ptr;
            stream_read(stream);
            prompt |= stream->used > 0 && stream->sink->terminal;
            if (stream->fd < 0)
                stream_free(stream);
        } else if (ready == 0) {
            for (Stream *stream = first; stream; stream = stream->next)
                if (stream->sink->terminal)
                    forward(stream, stream->used);
            prompt = false;
        }
    }
    /* A process that a rank left behind could write for ever, so take no more than a pipe can hold. */
    for (Stream *stream = first_stream(); stream; stream = stream->next) {
        for (size_t total = 0, got = 1; stream->fd >= 0 && got > 0 && total <= LINE_BYTES_MAX; total += got)
            got = stream_read(stream);
        if (stream->fd >= 0)
            stream_close(stream);
    }
    return NULL;
}

void output_start(void)
{
    enum { STACK_BYTES = 256 * 1024 };
    static const Stream *unfinished[2];
    struct stat out, error;
    const bool same = fstat(STDOUT_FILENO, &out) == 0 && fstat(STDERR_FILENO, &error) == 0 &&
                      out.st_dev == error.st_dev && out.st_ino == error.st_ino;
    for (int i = 0; i < 2; i++) {
        sinks[i].fd = STDOUT_FILENO + i;
        sinks[i].terminal = isatty(sinks[i].fd);
        sinks[i].unfinished = &unfinished[same ? 0 : i];
    }
    events = epoll_create1(EPOLL_CLOEXEC);
    stop = eventfd(0, EFD_CLOEXEC);
    if (epoll_ctl(events, EPOLL_CTL_ADD, stop, &(struct epoll_event){.events = EPOLLIN}) != 0 ||
        (errno = thread_start(&thread, "mpiexec-output", run, STACK_BYTES)) != 0)
        give_up(STATUS_FAILED, "cannot start to forward output: %s", ulimit_strerror(errno));
}

/* A rank's C library then flushes at each line, as it would without mpiexec. */
static bool open_terminal(int ends[2])
{
    struct termios modes;
    struct winsize size = {0};
    if (tcgetattr(STDOUT_FILENO, &modes) != 0)
        return false;
    modes.c_oflag &= ~(tcflag_t)OPOST;
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    if (openpty(&ends[0], &ends[1], NULL, &modes, &size) != 0)
        return false;
    fcntl(ends[0], F_SETFD, FD_CLOEXEC);
    fcntl(ends[1], F_SETFD, FD_CLOEXEC);
    return true;
}

int output_open(int target, const char *label)
{
    int ends[2];
    if (!(target == STDOUT_FILENO && open_terminal(ends)) && pipe2(ends, O_CLOEXEC) != 0)
        return -1;
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    Stream *stream = must_have(malloc(sizeof *stream));
    *stream = (Stream){.link = &streams, .fd = ends[0], .sink = &sinks[target - STDOUT_FILENO]};
    snprintf(stream->label, sizeof stream->label, "%s", label);
    pthread_mutex_lock(&list_mutex);
    stream->next = streams;
    if (streams)
        streams->link = &stream->next;
    streams = stream;
    pthread_mutex_unlock(&list_mutex);
    if (epoll_ctl(events, EPOLL_CTL_ADD, ends[0], &(struct epoll_event){EPOLLIN, {.ptr = stream}}) != 0)
        give_up(STATUS_FAILED, "cannot watch a rank's output: %s", strerror(errno));
    return ends[1];
}

int output_finish(void)
{
    eventfd_write(stop, 1);
    pthread_join(thread, NULL);
    for (int i = 0; i < 2; i++)
        if (sinks[i].error && sinks[i].error != EPIPE)
            return sinks[i].error;
    return 0;
}

void output_interject(const char *text)
{
    const int fd = output_open(STDERR_FILENO, "");
    dprintf(fd >= 0 ? fd : STDERR_FILENO, "mpiexec: %.1024s\n", text); /* which fits into any pipe */
    if (fd >= 0)
        close(fd);
}

void output_say(const char *text)
{
    fprintf(stderr, "%smpiexec: %s\n", *sinks[1].unfinished ? "\n" : "", text);
    *sinks[1].unfinished = NULL;
}
