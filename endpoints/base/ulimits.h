/* The resource limits of this process, and words that name them in a message. */
#pragma once

#include <stddef.h>
#include <sys/resource.h>

/* The soft limit, or SIZE_MAX. */
size_t ulimit_of(int resource);

/* strerror, with the limit that the error points to. EAGAIN is taken for that of fork and pthread_create. */
const char *ulimit_strerror(int error);

/* Such as " (ulimit -v is 65536 KiB)", for each limit on memory that is set. Returns `text`. */
enum { ULIMITS_TEXT_MAX = 128 };
const char *ulimits_on_memory(char text[ULIMITS_TEXT_MAX]);
