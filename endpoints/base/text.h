/* Reading the fields of cards, and the kernel's one-line files. */
#pragma once

#include "locks/compiler.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

/* `text` is zeroed, and stays so if the file cannot be read. Not by fopen, which waits for any thread of the
 * program that is held up in fflush(NULL). */
static inline void text_read_file(const char *path, char *text, size_t size)
{
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return;
    UNUSED const ssize_t got = read(fd, text, size - 1);
    close(fd);
}

/* Reads a hexadecimal number and the character that has to follow it. */
static inline bool text_read_field(const char **text, char separator, uint64_t *value)
{
    char *end;
    errno = 0;
    *value = strtoull(*text, &end, 16);
    if (end == *text || *end != separator || errno)
        return false;
    *text = end + 1;
    return true;
}
