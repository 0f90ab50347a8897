/* Reading the fields of cards. */
#pragma once

#include "locks/compiler.h"

#include <errno.h>
#include <stdlib.h>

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
