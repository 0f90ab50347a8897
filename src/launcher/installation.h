/* The programs that were installed with this library. Others of the same name may belong to another MPI. */
#pragma once

#include <limits.h>
#include <stdbool.h>

enum { INSTALLED_PATH_BYTES = PATH_MAX + 64 };

/* `name` is relative to the prefix, as "bin/mpiexec" is. Returns false if the library's folder is unknown. */
bool installed_path(const char *name, char path[INSTALLED_PATH_BYTES]);
