/* The threads that Strand starts for itself. */
#pragma once

#include "endpoints/base/processors.h"

#include <pthread.h>
#include <stddef.h>

/* How their names start. */
#define THREAD_PREFIX "strand-"

/* pthread_create for a thread that takes no signal, with that much stack whatever `ulimit -s` says. */
int thread_start(pthread_t *thread, const char *name, void *(*run)(void *), size_t stack_bytes);

/* Where they may run. While it is empty, each inherits that from the thread that starts it. */
extern Processors thread_processors;
