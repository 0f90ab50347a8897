/* Whether the calling thread can work without taking a core from another. */
#pragma once

#include "locks/compiler.h"

/* One thread's. It starts zeroed. */
typedef struct {
    uint64_t looked_at;
    bool host_has_one;
    uint64_t sampled_at, others_time; /* the processor time of the process's other threads then */
    bool process_has_one;
} IdleCore;

/* True if the host has no more runnable threads than processors, and the other threads of this process have
 * lately left one of its `cores` unused. It may cost a few system calls. */
bool idle_core_exists(IdleCore *state, int cores, uint64_t now);
