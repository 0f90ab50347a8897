/* A launcher that our mpiexec hands a job to sees one program, and does not know the universe's size. So the
 * rank gets a variable with its program's number, that size and its connection, in hexadecimal and each with
 * a dot after it. The connection tells it from the ranks of a job that it starts, which inherit the
 * variable. */
#pragma once

#include "endpoints/base/hash.h"

#include <stdlib.h>
#include <sys/stat.h>

#define CORRECTION_VARIABLE "MPIEXEC_CORRECTION"

/* `socket` is the PMI socket, or -1 under PMIx. */
static inline uint64_t correction_connection(int socket)
{
    struct stat status;
    const char *job = getenv("PMIX_NAMESPACE");
    return fstat(socket, &status) == 0 ? status.st_ino : hash_text(job ? job : "");
}
