/* Sends the program's MPI calls to other functions, through the dynamic linker's tables. So a process with no
 * checker pays nothing for them. The library's calls to its own functions are bound when it is linked, and
 * stay. */
#pragma once

#include <stddef.h>

typedef struct {
    void *from, *to;
} Diversion;

/* For the library's constructor. It sorts the table. */
void divert_calls(Diversion table[], size_t count);
