#include "endpoints/base/ulimits.h"

#include "locks/compiler.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

size_t ulimit_of(int resource)
{
    struct rlimit limit;
    return getrlimit(resource, &limit) == 0 ? limit.rlim_cur : SIZE_MAX;
}

const char *ulimit_strerror(int error)
{
    switch (error) {
    case EMFILE:
    case ETOOMANYREFS:
        return "Too many open files (see ulimit -n)";
    case EAGAIN:
        return "Too many processes and threads (see ulimit -u, and pids.max of the cgroup), or no memory for "
               "another (see ulimit -v and -d)";
    case ENOMEM:
        return "Cannot allocate memory (see ulimit -v and -d)";
    default:
        return strerror(error);
    }
}

const char *ulimits_on_memory(char text[ULIMITS_TEXT_MAX])
{
    /* Shared memory is made of files. */
    static const struct {
        int resource;
        char option;
    } limits[] = {{RLIMIT_AS, 'v'}, {RLIMIT_DATA, 'd'}, {RLIMIT_FSIZE, 'f'}};
    int length = 0;
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        const size_t bytes = ulimit_of(limits[i].resource);
        if (bytes != SIZE_MAX)
            length += snprintf(text + length, ULIMITS_TEXT_MAX - (size_t)length, "%sulimit -%c is %zu KiB",
                               length ? ", " : " (", limits[i].option, bytes / 1024);
    }
    snprintf(text + length, ULIMITS_TEXT_MAX - (size_t)length, "%s", length ? ")" : "");
    return text;
}
