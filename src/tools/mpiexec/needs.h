/* What can be seen from outside of the MPI library that a program needs, or that a process has. */
#pragma once

#include "src/launcher/abi.h"

#include <sys/types.h>

/* The ABIs of the libraries that the file itself names: none for a script, or a file that cannot be read. */
AbiSet needs_of_file(const char *path);

/* The ABI of the process's MPI library, or ABI_NONE if none shows. *strand says whether it is Strand's. */
Abi needs_of_process(pid_t pid, bool *strand);
