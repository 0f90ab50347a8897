/* Which processors each rank may use. All choices stay within those that mpiexec itself may use. */
#pragma once

#include "src/tools/mpiexec/common.h"

#include <sched.h>

typedef struct Binding Binding;

/* A mask for sched_setaffinity, wide enough for the kernel's largest configuration. */
typedef struct {
    cpu_set_t parts[8192 / CPU_SETSIZE];
} Processors;

/* Gives up on an unknown name. */
const Binding *binding_named(const char *name);

/* The nearest that Hydra and prterun have. */
const char *binding_name_abroad(const Binding *binding);

int processors_allowed(void);

/* An array with a mask for each rank, or NULL if ranks are not bound. `show` prints them. */
Processors *binding_place(const Binding *binding, int ranks, bool show);
