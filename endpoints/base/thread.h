/* The library's own threads. */
#pragma once

#include "endpoints/base/result.h"

#include <pthread.h>

/* Starts one that takes none of the program's signals. `name` has at most 15 characters. */
Result thread_start(pthread_t *thread, const char *name, void *(*body)(void *));
