/* What the process finds around itself at start-up: its launcher, and the processors that it may use. */
#pragma once

#include "endpoints/base/processors.h"

#include <stdbool.h>

/* The nearest ancestor that has started this host's ranks, past any wrapper of one rank. 0 if there is none,
 * or if it is outside this process's namespace. */
int site_launcher_pid(void);

/* Sets those that the process's threads may run on. Returns how many it may use, by the cgroup's quota too.
 */
int site_own_processors(Processors *own);

/* Whether so many ranks outnumber the processors that the job has on this host. */
bool site_is_crowded(int ranks, int launcher_pid);
