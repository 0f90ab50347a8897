/* A set of processors, as sched_getaffinity and sched_setaffinity take it. */
#pragma once

#include <sched.h>

enum { PROCESSORS_MAX = 8192 }; /* the kernel's largest configuration */

typedef struct {
    cpu_set_t parts[PROCESSORS_MAX / CPU_SETSIZE];
} Processors;
