/* The library's shared memory in this process, as the kernel lists it. */
#pragma once

#include "tests/support/check.h"

enum { MAPPED_FILES_MAX = 64 };

typedef struct {
    size_t bytes;
    int files;
} Mappings;

static inline Mappings mappings_read(void)
{
    Mappings found = {0};
    unsigned long inodes[MAPPED_FILES_MAX], start, end, inode;
    char line[512];
    FILE *maps = fopen("/proc/self/maps", "r");
    CHECK(maps);
    while (fgets(line, sizeof line, maps)) {
        if (!strstr(line, "/memfd:strand"))
            continue;
        CHECK_EQUAL(sscanf(line, "%lx-%lx %*s %*s %*s %lu", &start, &end, &inode), 3);
        found.bytes += end - start;
        int file = 0;
        while (file < found.files && inodes[file] != inode)
            file++;
        CHECK(file < MAPPED_FILES_MAX);
        inodes[file] = inode;
        found.files += file == found.files;
    }
    fclose(maps);
    return found;
}
