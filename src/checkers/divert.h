/* Sends calls to other functions by rewriting the dynamic linker's tables, so that a process with no checker
 * pays nothing for them. An object's calls to its own functions stay, if they were bound when it was
 * linked. */
#pragma once

#include <stddef.h>

typedef struct {
    void *from, *to;
} Diversion;

/* For constructors. It sorts the table. */
void divert_calls(Diversion table[], size_t count);
