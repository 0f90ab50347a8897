/* The stacks of another process's threads, by ptrace. Unlike a signal, that does not cut a sleep short. */
#pragma once

#include "src/diagnostics/stack.h"

#include <elfutils/libdwfl.h>

/* `error` is 0, or the errno of a thread that could not be read. */
typedef void ThreadVisitor(Dwfl *process, pid_t thread, const Stack *stack, int error);

/* Visits all but Strand's own threads and those that are `known`. Each is stopped only while it is read. */
void threads_visit(Dwfl *process, pid_t pid, const pid_t *known, int known_count, ThreadVisitor *visit);
