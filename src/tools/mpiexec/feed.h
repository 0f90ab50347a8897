/* A feed takes one stream of text to one file, and keeps its lines apart from those of the file's other
 * feeds. The main thread makes a feed; all the other calls are the output thread's while that runs. */
#pragma once

#include "src/tools/mpiexec/common.h"

typedef struct Feed Feed;

typedef struct {
    const char *label; /* starts each line; may be NULL */
    bool timestamps;
    bool raw; /* nothing waits, so lines may mix */
} FeedStyle;

/* To STDOUT_FILENO or STDERR_FILENO. */
Feed *feed_to_standard(int fd, const FeedStyle *style);

/* With `anew`, the first feed to a file empties it. NULL with errno set. */
Feed *feed_to_path(const char *path, const FeedStyle *style, bool anew);

void feed_write(Feed *feed, const char *data, size_t size);

/* Whether the file is a pipe whose reader has gone. */
bool feed_is_unread(const Feed *feed);

/* Frees it, once it has had its turn to write what it holds. */
void feed_close(Feed *feed);

/* Writes what had waited long enough at `time`, by clock_nanoseconds. Returns the milliseconds until more is
 * due, or -1. With UINT64_MAX, closed feeds write all that they hold. */
int feeds_advance(uint64_t time);

/* The errno of output that was lost, or 0. */
int feeds_error(void);
