/* Whole lines are written at once. An unfinished line, such as a prompt or a progress bar, is written after a
 * short delay, and its feed then has the file to itself until the line ends. If that keeps another feed
 * waiting for too long, a newline breaks the line, whose rest later gets a line of its own. */
#include "src/tools/mpiexec/feed.h"

#include "endpoints/base/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    HELD_BYTES_MAX = 1 << 20,
    BLOCK_BYTES = 4096, /* the C library's buffer for a pipe, and less than others' */
    DRAWN_PIECES = 3    /* a line that came in so many is taken for a progress bar */
};

/* In nanoseconds. */
static const uint64_t SHOW_DELAY = 100000000, BAR_TURN = 500000000, PATIENCE = 2000000000, NEVER = UINT64_MAX;

/* A file, however many descriptors lead to it. It is never freed. */
typedef struct {
    dev_t device;
    ino_t inode;
    bool mid_line;
    Feed *owner; /* of that line, unless it has closed */
    bool unread; /* it is a pipe whose reader has gone */
    int writers; /* the feeds that have had text for it */
} Sink;

struct Feed {
    Sink *sink;
    int fd;
    bool terminal, timestamps, raw;
    char *label;

    char *held;
    size_t used, room;
    size_t whole;       /* the bytes of `held` that are whole lines */
    uint64_t since;     /* when the first of those came, or else the first of the rest */
    Feed *next, **link; /* in `waiting`, while it holds anything */

    /* Of the unfinished line. */
    int pieces;
    bool redrawn; /* it has a carriage return */
    size_t block; /* the size of the read that it ends, if a full buffer may have cut it there; or 0 */
    char last;    /* its last character; a newline if it has none, and needs a label */

    bool broken; /* its line was ended for it, and it has written nothing since */
    bool closed;
};

static void *sinks; /* the main thread's */
static Feed *waiting, **waiting_end = &waiting;
static uint64_t next_due = UINT64_MAX; /* no waiting feed is due earlier */
static int lost;

static int compare_sinks(const void *a, const void *b)
{
    const Sink *one = a, *other = b;
    return one->inode != other->inode ? (one->inode > other->inode) - (one->inode < other->inode)
                                      : (one->device > other->device) - (one->device < other->device);
}

static Sink *sink_of(int fd, bool *is_new)
{
    struct stat file = {0};
    fstat(fd, &file);
    Sink *sink = must_have(malloc(sizeof *sink));
    *sink = (Sink){.device = file.st_dev, .inode = file.st_ino};
    Sink *known = *(Sink **)must_have(tsearch(sink, &sinks, compare_sinks));
    if (!(*is_new = known == sink))
        free(sink);
    return known;
}

static Feed *feed_new(Sink *sink, int fd, const FeedStyle *style)
{
    Feed *feed = must_have(malloc(sizeof *feed));
    *feed = (Feed){.sink = sink,
                   .fd = fd,
                   .terminal = isatty(fd),
                   .timestamps = style->timestamps,
                   .raw = style->raw,
                   .label = must_have(strdup(style->label ? style->label : "")),
                   .last = '\n'};
    return feed;
}

Feed *feed_to_standard(int fd, const FeedStyle *style)
{
    return feed_new(sink_of(fd, &(bool){0}), fd, style);
}

Feed *feed_to_path(const char *path, const FeedStyle *style, bool anew)
{
    bool is_new;
    sink_of(STDOUT_FILENO, &is_new); /* mpiexec's own log is not emptied */
    sink_of(STDERR_FILENO, &is_new);
    const int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_NOCTTY | O_CLOEXEC, 0666);
    if (fd < 0)
        return NULL;
    Sink *sink = sink_of(fd, &is_new);
    if (anew && is_new && ftruncate(fd, 0) != 0 && errno != EINVAL) {
        close(fd);
        return NULL;
    }
    return feed_new(sink, fd, style);
}

/* A failure loses only this text, since a full disk may have room again later. */
static void put(const Feed *feed, const char *data, size_t size)
{
    int error = 0;
    for (size_t done = 0; done < size && !error;) {
        const ssize_t written = write(feed->fd, data + done, size - done);
        if (written >= 0)
            done += written;
        else if (errno == EAGAIN)
            poll(&(struct pollfd){.fd = feed->fd, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            error = errno;
    }
    if (error == EPIPE)
        feed->sink->unread = true;
    else if (error)
        lost = error;
}

static void start_line(Feed *feed)
{
    feed->pieces = 0;
    feed->redrawn = false;
}

static void break_line(const Feed *intruder)
{
    Feed *owner = intruder->sink->owner;
    put(intruder, "\n", 1);
    if (owner) {
        start_line(owner);
        owner->last = '\n';
        owner->broken = true;
    }
}

/* Writes the whole lines that the feed holds, or all. */
static void forward(Feed *feed, bool all)
{
    Sink *sink = feed->sink;
    const size_t size = all ? feed->used : feed->whole;
    if (sink->mid_line && sink->owner != feed && !feed->raw)
        break_line(feed);
    put(feed, feed->held, size);
    sink->mid_line = feed->held[size - 1] != '\n';
    Feed *const owner = sink->mid_line && !feed->raw ? feed : NULL;
    if (owner != sink->owner)
        next_due = 0;
    sink->owner = owner;
    feed->used -= size;
    memmove(feed->held, feed->held + size, feed->used);
    feed->whole = 0;
    feed->since = clock_nanoseconds();
}

/* When the feed, which holds something, may write it. */
static uint64_t due_time(const Feed *feed)
{
    const Feed *owner = feed->sink->owner;
    if (feed->raw || feed->used > HELD_BYTES_MAX || owner == feed)
        return 0;
    if (feed->whole || feed->closed)
        return !owner || owner->redrawn || feed->terminal ? 0 : feed->since + PATIENCE;
    /* A prompt can also come in one read with much before it. But where others write, a cut line would
     * break. */
    if (feed->block && !feed->terminal)
        return feed->block % BLOCK_BYTES && feed->sink->writers == 1 ? feed->since + PATIENCE : NEVER;
    if (!owner)
        return feed->since + SHOW_DELAY;
    if (owner->redrawn)
        return feed->since + BAR_TURN;
    return feed->redrawn || feed->pieces >= DRAWN_PIECES || feed->terminal ? feed->since + PATIENCE : NEVER;
}

static void set_waiting(Feed *feed, bool waits)
{
    if (waits && !feed->link) {
        feed->next = NULL;
        feed->link = waiting_end;
        *waiting_end = feed;
        waiting_end = &feed->next;
    } else if (!waits && feed->link) {
        *feed->link = feed->next;
        *(feed->next ? &feed->next->link : &waiting_end) = feed->link;
        feed->link = NULL;
    }
}

/* Writes what is due at `time`, and notes when the rest is. */
static void serve(Feed *feed, uint64_t time)
{
    uint64_t due = NEVER;
    while (feed->used > 0 && (due = due_time(feed)) <= time)
        forward(feed, !feed->whole);
    set_waiting(feed, feed->used > 0);
    if (feed->used > 0 && due < next_due)
        next_due = due;
    if (feed->used > 0 || !feed->closed)
        return;
    if (feed->sink->owner == feed) {
        feed->sink->owner = NULL;
        next_due = 0;
    }
    if (feed->fd > STDERR_FILENO)
        close(feed->fd);
    free(feed->held);
    free(feed->label);
    free(feed);
}

static void hold(Feed *feed, const char *data, size_t size)
{
    if (feed->used + size >= feed->room)
        feed->held = must_have(realloc(feed->held, feed->room = 2 * (feed->used + size) + 1));
    memcpy(feed->held + feed->used, data, size);
    feed->used += size;
}

/* Such as "2030-01-31 23:59:59.123 ". */
static size_t format_time(char *text, size_t size)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    const size_t length = strftime(text, size, "%F %T", localtime_r(&now.tv_sec, &(struct tm){0}));
    return length + snprintf(text + length, size - length, ".%03ld ", now.tv_nsec / 1000000);
}

/* A carriage return would let a bar draw over its label, so the label follows it again. */
static void hold_labelled(Feed *feed, const char *data, size_t size)
{
    char time[64];
    const size_t time_length = feed->timestamps ? format_time(time, sizeof time) : 0;
    const size_t label_length = strlen(feed->label);
    for (const char *end = data + size, *next; data < end; data = next) {
        if (feed->last == '\n' || (feed->last == '\r' && *data != '\r' && *data != '\n')) {
            hold(feed, time, time_length);
            hold(feed, feed->label, label_length);
        }
        for (next = data; next < end && (feed->last = *next++) != '\n' && feed->last != '\r';)
            continue;
        hold(feed, data, next - data);
    }
}

void feed_write(Feed *feed, const char *data, size_t size)
{
    const size_t skipped = feed->broken && *data == '\n', before = feed->used;
    const uint64_t now = clock_nanoseconds();
    feed->broken = false;
    if (size == skipped)
        return;
    feed->sink->writers += feed->room == 0;
    if (*feed->label || feed->timestamps)
        hold_labelled(feed, data + skipped, size - skipped);
    else
        hold(feed, data + skipped, size - skipped);

    const char *newline = memrchr(feed->held + before, '\n', feed->used - before);
    if (before == 0 || (newline && !feed->whole))
        feed->since = now;
    if (newline) {
        feed->whole = newline + 1 - feed->held;
        start_line(feed);
    }
    const size_t rest = size_max(before, feed->whole);
    feed->pieces += feed->pieces < DRAWN_PIECES;
    feed->redrawn |= memchr(feed->held + rest, '\r', feed->used - rest) != NULL;
    feed->block = size >= BLOCK_BYTES && !feed->redrawn ? size : 0;
    if (feed->sink->owner == feed)
        next_due = 0; /* its line may have turned out to be a bar */
    serve(feed, 0);
}

bool feed_is_unread(const Feed *feed)
{
    return feed->sink->unread;
}

void feed_close(Feed *feed)
{
    feed->closed = true;
    serve(feed, 0);
}

int feeds_advance(uint64_t time)
{
    while (waiting && next_due <= time) {
        next_due = NEVER;
        Feed *const first = waiting;
        waiting = NULL;
        waiting_end = &waiting;
        for (Feed *feed = first, *next; feed; feed = next) {
            next = feed->next;
            feed->link = NULL;
            serve(feed, time);
        }
    }
    const uint64_t now = clock_nanoseconds();
    return !waiting || next_due == NEVER ? -1 : next_due <= now ? 0 : (int)((next_due - now) / 1000000 + 1);
}

int feeds_error(void)
{
    return lost;
}
