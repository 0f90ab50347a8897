/* The descriptors that this process has open. */
#pragma once

#include "tests/support/check.h"

#include <dirent.h>

/* The library's watcher opens so many for good, in whichever wait for a socket first sleeps. */
enum { WATCHER_DESCRIPTORS = 2 };

static inline int test_count_descriptors(void)
{
    int count = 0;
    DIR *folder = opendir("/proc/self/fd");
    CHECK(folder);
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}
